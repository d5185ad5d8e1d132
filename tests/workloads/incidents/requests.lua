-- For wrk: -- PATH PAUSE_MS. A %d in the path becomes a number from 1 to 128.
function init(arguments)
  path, pause = arguments[1], tonumber(arguments[2])
  wrk.headers["Accept-Encoding"] = "gzip"
end

function request()
  return wrk.format("GET", path:format(math.random(128)))
end

function delay()
  return math.random(pause / 2, pause * 3 / 2)
end
