// Reads a configuration a few times, and adds up its numbers.
#include <libconfig.h>
#include <stdio.h>

static long sum(const config_setting_t *setting) {
  long total = config_setting_get_int(setting);
  for (int i = 0; i < config_setting_length(setting); i++) total += sum(config_setting_get_elem(setting, i));
  return total;
}

int main(int count, char **words) {
  for (int round = 0; round < 4; round++) {
    config_t config;
    config_init(&config);
    if (count < 2 || !config_read_file(&config, words[1])) return 1;
    printf("%ld\n", sum(config_root_setting(&config)));
    config_destroy(&config);
  }
  return 0;
}
