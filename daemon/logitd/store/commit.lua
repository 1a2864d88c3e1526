#!lua
-- Appends a commit to the log, only if the newest entry there is the one expected.
-- Returns its version, or nil. Redis cannot roll back, so every check comes before any write;
-- the first line makes it refuse the whole script when memory is full.
local log, index, rows = KEYS[1], KEYS[2], KEYS[3]
local id, expected, header = ARGV[1], ARGV[2], ARGV[3]
local parts, version = tonumber(ARGV[4]), tonumber(ARGV[5])

local function is(key, kind) return redis.call('TYPE', key).ok == kind end

local tip_id = ''
local tip = is(log, 'stream') and redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
if tip then
  tip_id = tip[2][2]
  local tip_version = string.match(tip[1], '^%d+')
  if tip_id == id then return tip_version end  -- our own commit, whose reply was lost
  version = math.max(version, tonumber(tip_version) + 1)
end
if tip_id ~= expected or redis.call('HLEN', rows) ~= parts then return false end

-- The clock keeps a version from being given twice after Redis has lost recent writes.
local now = redis.call('TIME')
version = string.format('%d', math.max(version, now[1] * 1000 + math.floor(now[2] / 1000)))
if not tip then redis.call('UNLINK', log) end
if not is(index, 'hash') then redis.call('UNLINK', index) end
redis.call('XADD', log, version .. '-0', 'id', id, 'header', header)
redis.call('HSET', index, version .. ':' .. id, header)
redis.call('PERSIST', rows)
return version
