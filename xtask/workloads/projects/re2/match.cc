// Matches a few short lines so many times.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "re2/re2.h"

int main(int, char **argv) {
  const std::string lines[] = {"GET /index.html 200 5120", "POST /api/orders 201 77", "no request at all"};
  RE2 request(R"((GET|POST) ([^ ]+) ([0-9]+) ([0-9]+))");
  long total = 0;
  for (long round = 0, rounds = atol(argv[1]); round < rounds * 3; round++) {
    int status;
    total += RE2::PartialMatch(lines[round % 3], request, nullptr, nullptr, &status) ? status : 0;
  }
  printf("%ld\n", total);
}
