WEFT_PORT := linux
include $(WEFT)/weft.mk

consumer: main.c relay.c $(WEFT_LIB)
	$(CC) -O2 $(WEFT_CFLAGS) main.c relay.c $(WEFT_LIBS) -o $@
