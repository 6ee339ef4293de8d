# Generators of the workloads' inputs. They use their own random numbers, which are the same with every awk.

generate() { # Runs awk statements, in which pick(n) draws a number below n.
  awk "function pick(n) { x = x * 48271 % 2147483647; return x % n } BEGIN { x = 1; $1 }"
}

words() { # So many lines of words, drawn from so many different ones.
  generate "for (i = 0; i < $1; i++) { for (j = 0; j < 8; j++) printf \"w%x \", pick($2); print \"\" }"
}

manifest() { # A ninja file with so many targets.
  generate "n = $1"'; print "rule touch\n  command = true"
    for (i = 0; i < n; i++) { printf "build out/target%d: touch", i
      for (j = 1; j <= 6 && i; j++) printf " out/target%d", (i * i + j * 104729) % i; print "" }'
}

formula() { # Random 3-SAT with so many variables and clauses.
  generate "n = $1; m = $2"'; print "p cnf", n, m
    for (i = 0; i < m; i++) { for (j = 0; j < 3; j++) printf "%d ", (pick(n) + 1) * (pick(2) ? 1 : -1); print 0 }'
}

records() { # So many different lines.
  generate "n = $1"'; for (i = 0; i < n; i++) printf "%x,%d\n", pick(2147483647), i % 100'
}

lookups() { # Redis commands that make so many keys, and then read a hundred of them so many times.
  generate "n = $1; m = $2"'; print "DEBUG POPULATE", n
    for (i = 0; i < m; i++) { printf "MGET"; for (j = 0; j < 100; j++) printf " key:%d", pick(n); print "" }'
}

dictionary() { # A JSON object with so many words, each of which refers to two others.
  generate "n = $1"'; for (i = 0; i < n; i++)
    printf "%s\"w%x\": {\"uses\": %d, \"see\": [\"w%x\", \"w%x\"]}\n", i ? "," : "{", i, pick(100), pick(n), pick(n); print "}"'
}

readings() { # A JSON array with so many objects, each with a name and eight numbers.
  generate "n = $1"'; for (i = 0; i < n; i++) { printf "%s{\"station\": \"s%x\", \"values\": [", i ? "," : "[", pick(n)
    for (j = 0; j < 8; j++) printf "%s%d", j ? ", " : "", pick(1000); print "]}" } print "]"'
}

settings() { # A libconfig file with a list of so many groups, each with a name and eight numbers.
  generate "n = $1"'; for (i = 0; i < n; i++) { printf "%s{ name = \"h%x\"; ports = [", i ? "," : "hosts = (", pick(n)
    for (j = 0; j < 8; j++) printf "%s%d", j ? ", " : "", pick(65536); print "]; }" } print ");"'
}
