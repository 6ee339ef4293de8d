-- Walks at random through a graph of so many tables.
local count, nodes, seed = tonumber(arg[1]), {}, 1
for id = 1, count do
  nodes[id] = { id = id, visits = 0, left = false, right = false }
end
local function pick()
  seed = seed * 48271 % 2147483647
  return nodes[seed % count + 1]
end
for _, node in ipairs(nodes) do
  node.left, node.right = pick(), pick()
end
local node, sum = nodes[1], 0
for step = 1, count > 1000 and 5000000 or 30000000 do
  node.visits = node.visits + 1
  sum = sum + node.id
  node = (sum + step) % 3 == 0 and node.left or node.right
end
print(sum)
