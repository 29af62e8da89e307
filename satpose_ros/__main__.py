"""Where `satpose` starts. `satpose doctor` must run without the libraries that the other commands import."""

import argparse
import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["doctor"]:
        from satpose_ros.cli.doctor import doctor

        parser = argparse.ArgumentParser("satpose doctor", description=doctor.__doc__)
        parser.add_argument("--model", help="A bundle's folder, or a shipped bundle's name.")
        doctor(parser.parse_args(sys.argv[2:]).model)
    # What the imports make is never garbage, and looking through it takes a good part of their time.
    gc.disable()
    try:
        from satpose_ros.cli import main as commands
    except ImportError as error:
        sys.exit(f"satpose: a library does not load ({' '.join(str(error).split())}). Run: satpose doctor")
    gc.freeze()
    gc.enable()
    commands.main()


if __name__ == "__main__":
    main()
