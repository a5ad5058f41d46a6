#!lua flags=no-writes
-- Returns how many messages a partition has yet to handle or pass on, its offset, and its worker.
-- KEYS: lease, progress, stream, outbox.
return {
  redis.call('XLEN', KEYS[3]) + redis.call('XLEN', KEYS[4]),
  redis.call('HGET', KEYS[2], 'offset') or '0-0',
  redis.call('GET', KEYS[1]),
}
