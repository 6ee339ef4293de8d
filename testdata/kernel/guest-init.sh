#!/bin/busybox sh
# The first process of `cargo xtask guest`. It records a program, and then the whole machine under a
# file-system load, and prints the recordings on the console.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp/lower /tmp/upper /tmp/work /mnt /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
    insmod "$module"
done

for file in $(seq 100); do
    echo "$file" >"/tmp/lower/$file"
done
mount -t overlay overlay -o lowerdir=/tmp/lower,upperdir=/tmp/upper,workdir=/tmp/work /mnt

cat >/load <<'END'
for round in $(seq "$1"); do
    cp -r /tmp/lower /mnt/copy
    find /mnt -type f | xargs cat
    ls -lR /mnt
    rm -r /mnt/copy
done >/dev/null &
for round in $(seq "$1"); do
    yes /proc/stat | head -n 1500 | xargs cat
done >/dev/null
wait
END
fieldprof record -a -g -F 4999 -o /out/perf.data -- sh /load "$rounds"
fieldprof record --heap -F 4999 -o /out/program.data -- /bin/guest
# The guest reads its own recordings, and one from the host's architecture.
fieldprof report -i /out/program.data --by field --format json >/out/program.json
fieldprof report -i /host/perf.data --symfs /host --by field --format json >/out/host.json

cp /proc/kallsyms /out
dmesg -n 1
# A line of progress may be left open.
echo
echo RESULT
tar -C /out -cz . | base64
echo RESULT
poweroff -f
