include mk/host.mk
SUPPORT := boards/sim/board.c

# Static data is then at the same address in every run.
LINK_FLAGS := -no-pie

# Where an interrupt can land: in calls to Weft, at each access and basic block of APP too, or in
# each block of the kernel as well. mk/goal-explore.mk applies it. The definition makes a change rebuild.
STEPS ?= app
ifneq ($(filter-out calls app all,$(STEPS))$(words $(STEPS)),1)
$(error STEPS is calls, app or all)
endif
OWN_DEFINES += -DWEFT_SIM_STEPS_$(if $(filter all,$(STEPS)),ALL,$(STEPS))=1
