#!lua flags=allow-oom
-- Sets the topology up if it is new, adds chains that it lacks, and returns its settings.
-- Nothing is added unless all that is there agrees with the caller, who then says what differs.
-- KEYS: settings. ARGV: fields and values; all the chains, or none.
local given = {}
for i = 1, #ARGV, 2 do
  given[ARGV[i]] = ARGV[i + 1]
end
local found = redis.call('HGETALL', KEYS[1])
for i = 1, #found, 2 do
  if given[found[i]] ~= found[i + 1] then
    return found
  end
end
redis.call('HSET', KEYS[1], unpack(ARGV))
return redis.call('HGETALL', KEYS[1])
