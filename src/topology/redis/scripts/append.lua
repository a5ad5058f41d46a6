-- Adds a producer's messages to a partition, but for those that it has had. The caller puts the
-- `#!lua` line before this, which says whether a full server refuses the script before it starts.
-- KEYS: stream, the producer's last sequence number.
-- ARGV: milliseconds to remember that number or 0 for ever, then rising (sequence number, message).
-- Returns how many it has had.
local last = tonumber(redis.call('GET', KEYS[2]) or 0)
local first = 2
while first < #ARGV and tonumber(ARGV[first]) <= last do
  first = first + 2
end
for at = first, #ARGV, 2 do
  redis.call('XADD', KEYS[1], '*', 'm', ARGV[at + 1])
end
if first < #ARGV then
  redis.call('SET', KEYS[2], ARGV[#ARGV - 1])
  if ARGV[1] ~= '0' then
    redis.call('PEXPIRE', KEYS[2], ARGV[1])
  end
end
return first / 2 - 1
