ENTRY(_text)
SECTIONS {
    . = 0xffffffff81000000;
    .text : { _text = .; _stext = .; *(.text .text.*) _etext = .; }
    . = ALIGN(4096);
    .rodata : { *(.rodata .rodata.*) }
    .notes : { *(.note.gnu.build-id) }
    . = ALIGN(4096);
    .data : { *(.data .bss) }
}
