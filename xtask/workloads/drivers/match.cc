// Matches a few short lines so many times.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "re2/re2.h"
#include "re2/unicode_casefold.h"
#include "re2/unicode_groups.h"

// Debian's source leaves out the tables of character classes, which this pattern does not need.
namespace re2 {
const CaseFold unicode_casefold[1] = {}, unicode_tolower[1] = {};
const UGroup unicode_groups[1] = {}, perl_groups[1] = {}, posix_groups[1] = {};
const int num_unicode_casefold = 0, num_unicode_tolower = 0, num_unicode_groups = 0;
const int num_perl_groups = 0, num_posix_groups = 0;
}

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
