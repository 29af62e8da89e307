# Each target does all of its own set-up, in a virtual environment beside this file.

ifdef ROS_DISTRO
# A sourced ROS is built for the system's Python and NumPy, so both must stay.
PYTHON ?= /usr/bin/python3
VENV := .venv-$(ROS_DISTRO)
VENV_FLAGS := --system-site-packages
ROS := 'numpy<2'
else
PYTHON ?= python3
VENV := .venv
ROS := -e '.[ros]'
TF := $(VENV)/.tf2_msgs
endif

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq
BIN := $(VENV)/bin
INSTALL = $(BIN)/pip install --no-compile

.PHONY: demo test lint kernels opengl compiler tf2_msgs

demo: $(VENV)/.demo opengl
	$(BIN)/satpose compile
	$(BIN)/python -m satpose_ros.ros.demo

test: kernels $(TF) opengl
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kernels: $(VENV)/.test
	$(BIN)/satpose compile

tf2_msgs: $(TF)

opengl:
	@for library in libEGL.so.1 libGL.so.1 libEGL_; do \
		/sbin/ldconfig -p | grep -q $$library || { $(APT) libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri; } || exit 1; \
	done

# For tf2_msgs alone.
compiler:
	@command -v g++ >/dev/null || { $(APT) g++ python3-dev; }

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(APT) python3-venv; }
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $(VENV)/COLCON_IGNORE

$(VENV)/.demo: setup.py | $(BIN)/pip
	$(INSTALL) $(ROS) -e '.[sim]'
	touch $@

$(VENV)/.test: setup.py | $(BIN)/pip
	$(BIN)/pip install --no-compile --no-deps torch==2.13.0
	$(INSTALL) torch==2.13.0 $(ROS) -e '.[train,dev]'
	touch $@

$(VENV)/.tf2_msgs: scripts/build_tf2_msgs.sh | $(BIN)/pip compiler
	$(INSTALL) $(ROS)
	scripts/build_tf2_msgs.sh $(VENV)
	touch $@
