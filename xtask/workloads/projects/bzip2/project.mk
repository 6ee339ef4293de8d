FLAGS = -D_FILE_OFFSET_BITS=64

program: $(call objects,$(patsubst %,src/%.c,blocksort huffman crctable randtable compress decompress bzlib bzip2))
	$(link)
