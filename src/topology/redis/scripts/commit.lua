#!lua flags=allow-oom
-- A partition's checkpoint. It may run on a full server, since it is what makes room there.
-- KEYS: lease, progress, stream, state, outbox, dead.
-- ARGV: worker, lease in milliseconds or 0 to let it go, epoch, old offset, new offset, first id to
-- keep, outputs so far, commits before this one, four counts, and then that many (id, record), (id),
-- (entry id, partition, message) and (entry id, reason, message).
-- Returns 0 if the caller no longer owns the partition.
local lease, progress, stream, state, outbox, dead = unpack(KEYS)

-- A script that fails is not rolled back, so all that could fail is checked before the first write.
-- Timers change state and leave the offset, so only the count of commits shows a late copy for one.
local found = redis.call('HMGET', progress, 'epoch', 'offset', 'commits')
if found[1] ~= ARGV[3] or (found[2] or '0-0') ~= ARGV[4] or (found[3] or '0') ~= ARGV[8] then
  return 0
end
for _, expected in ipairs({{stream, 'stream'}, {state, 'hash'}, {outbox, 'stream'}, {dead, 'stream'}}) do
  local kind = redis.call('TYPE', expected[1]).ok
  if kind ~= 'none' and kind ~= expected[2] then
    return redis.error_reply('WRONGTYPE ' .. expected[1] .. ' is a ' .. kind .. ', not a ' .. expected[2])
  end
end

local at = 13
local function in_chunks(command, count)
  local last = at + count - 1
  for first = at, last, 1000 do
    redis.call(command, state, unpack(ARGV, first, math.min(first + 999, last)))
  end
  at = last + 1
end
in_chunks('HSET', 2 * ARGV[9])
in_chunks('HDEL', 1 * ARGV[10])
for _ = 1, ARGV[11] do
  redis.call('XADD', outbox, ARGV[at], 'p', ARGV[at + 1], 'm', ARGV[at + 2])
  at = at + 3
end
for _ = 1, ARGV[12] do
  redis.call('XADD', dead, '*', 'id', ARGV[at], 'reason', ARGV[at + 1], 'm', ARGV[at + 2])
  at = at + 3
end
redis.call('HSET', progress, 'offset', ARGV[5], 'outputs', ARGV[7])
redis.call('HINCRBY', progress, 'commits', 1)
redis.call('XTRIM', stream, 'MINID', ARGV[6])
if ARGV[2] == '0' then
  redis.call('DEL', lease)
else
  redis.call('SET', lease, ARGV[1], 'PX', ARGV[2])
end
return 1
