// Writes so many keys in random order to a database in memory, and reads them back.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "helpers/memenv/memenv.h"
#include "leveldb/db.h"
#include "leveldb/env.h"

int main(int, char **argv) {
  leveldb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = 1 << 30;
  options.env = leveldb::NewMemEnv(leveldb::Env::Default());
  leveldb::DB *db;
  if (!leveldb::DB::Open(options, "/store", &db).ok()) return 1;
  long count = atol(argv[1]), found = 0;
  auto key = [](long number) { return "key" + std::to_string(number * 48271 % 2147483647 * 7919 % 1000000007); };
  std::string value(40, 'v');
  for (long number = 0; number < count; number++) db->Put({}, key(number), value);
  for (long number = 0; number < count; number++) found += db->Get({}, key(number * 7717 % count), &value).ok();
  printf("%ld\n", found);
}
