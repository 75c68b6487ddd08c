# What the ports that run on the build machine share.

# Probes make a frame that is larger than the guard touch it on the way down.
PORT_FLAGS := -pthread -fstack-clash-protection
OWN_DEFINES := -D_GNU_SOURCE
LINK_LIBS := -lm
EXE :=
TOOL_CHECK = $(call need,$(firstword $(CC)),gcc)
launch = $(1) $(2)
