#!/bin/busybox sh
# The first process of `cargo xtask guest`. It records the whole machine under a file-system load
# and sends the recording out of the second serial port.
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
for job in 1 2 3; do
    while :; do
        cp -r /tmp/lower "/mnt/copy$job"
        find /mnt -type f | xargs cat /proc/stat /proc/schedstat | wc -c
        rm -r "/mnt/copy$job"
    done >/dev/null 2>&1 &
    jobs="$jobs $!"
done
sleep "$1"
kill $jobs
END
fieldprof record -a -g -o /out/perf.data -- sh /load "$seconds"

cp /proc/kallsyms /out
stty -F /dev/ttyS1 raw
tar -C /out -cz . >/dev/ttyS1
poweroff -f
