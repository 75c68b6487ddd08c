# Reads a GNU ld map and prints the bytes of flash, or with -v want=ram of RAM, that come from
# libweft.a.
function hex(text,    value, i) {
    for (i = 3; i <= length(text); i++)
        value = value * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
    return value
}
/^Linker script and memory map/ { placed = 1 }
placed && /^ \./ { section = $1 }
placed && /libweft\.a\(/ && $(NF - 1) ~ /^0x/ {
    if (section ~ /^\.(text|rodata|data)/) flash += hex($(NF - 1))
    if (section ~ /^\.(data|bss)/) ram += hex($(NF - 1))
}
END { print want == "ram" ? ram : flash }
