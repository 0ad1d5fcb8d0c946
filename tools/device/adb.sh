# What install-device and remove-device share. They use $ADB, or else adb.
# shellcheck shell=sh

adb=${ADB:-adb}
ours=/system/bin/dex2oat
stock=$ours.stock
# Every compiled file of the runtime's cache, which some ROMs keep partly in /cache.
cached="/data/dalvik-cache/*.art /data/dalvik-cache/*.oat /data/dalvik-cache/*.dex"
cached="$cached /cache/dalvik-cache/*.art /cache/dalvik-cache/*.oat /cache/dalvik-cache/*.dex"
no_stock="$ours is not the stock compiler, and there is no $stock; restore it from the ROM"
as_root=

die() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Runs a command line on the device, and leaves what it prints in `said`. The line has no single
# quote. Android 4.4's adb hides a command's status and ends lines with CRLF, so the status is printed.
on_device() {
    line="$1 && echo :succeeded:"
    [ -z "$as_root" ] || line="$as_root '$line'"
    said=$("$adb" shell "$line" </dev/null | tr -d '\r')
    case $said in
    *:succeeded:) said=$(printf %s "${said%:succeeded:}") ;;
    *) return 1 ;;
    esac
}

is_root() {
    on_device id && case $said in uid=0*) ;; *) false ;; esac
}

become_root() {
    [ "$("$adb" get-state | tr -d '\r')" = device ] ||
        die "adb finds no device, or more than one; ANDROID_SERIAL chooses among several"
    is_root && return
    "$adb" root >/dev/null 2>&1 && sleep 2 && "$adb" wait-for-device && is_root && return
    # The first is Superuser's syntax, and the second that of a userdebug build's su.
    for as_root in "su -c" "su 0 sh -c"; do
        is_root && return
    done
    die "this needs root on the device, through \`adb root\` or su"
}

# Whether dex2oat is the system's own, which loads this library. Anything else is taken for ours,
# even if it is too damaged to run.
is_stock() {
    on_device "grep -q libart-compiler.so $ours"
}

# Makes /system writable until the device restarts.
remount() {
    on_device "mount -o remount,rw /system" || "$adb" remount >&2 ||
        die "cannot make /system writable: $said"
}

# The runtime notices a new compiler only when it starts with an empty cache.
finish() {
    if [ "$reboot" = yes ]; then
        "$adb" reboot
        echo "$1 The device is restarting, and compiles its boot image and apps again."
    else
        echo "$1 Restart the device now, since its cache of compiled code is empty."
    fi
}
