// Parses a document a few times, and adds up its numbers.
#include <stdio.h>
#include <stdlib.h>

#include "cJSON.h"

static double sum(const cJSON *item) {
  double total = cJSON_IsNumber(item) ? item->valuedouble : 0;
  for (const cJSON *child = item->child; child; child = child->next) total += sum(child);
  return total;
}

int main(int count, char **words) {
  FILE *file = count > 1 ? fopen(words[1], "r") : NULL;
  char *text = NULL;
  size_t room = 0;
  if (!file || getdelim(&text, &room, 0, file) < 0) return 1;
  for (int round = 0; round < 4; round++) {
    cJSON *document = cJSON_Parse(text);
    if (!document) return 1;
    printf("%.0f\n", sum(document));
    cJSON_Delete(document);
  }
  return 0;
}
