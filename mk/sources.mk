# $(call weft_sources_in,directories): the C and assembly files in them, at any depth.
weft_sources_in = $(strip $(foreach dir,$(1),$(sort $(wildcard $(dir)/*.[cS])) \
    $(call weft_sources_in,$(patsubst %/.,%,$(sort $(wildcard $(dir)/*/.))))))
