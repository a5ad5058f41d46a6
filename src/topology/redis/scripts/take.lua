#!lua flags=allow-oom
-- Takes a partition's lease unless another worker has it, and raises the epoch.
-- KEYS: lease, progress. ARGV: worker, milliseconds.
-- Returns the epoch, the offset, the numbers of outputs and commits so far, and the time.
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  return false
end
local epoch = redis.call('HINCRBY', KEYS[2], 'epoch', 1)
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
local progress = redis.call('HMGET', KEYS[2], 'offset', 'outputs', 'commits')
local time = redis.call('TIME')
return {epoch, progress[1] or '0-0', progress[2] or '0', progress[3] or '0', time[1], time[2]}
