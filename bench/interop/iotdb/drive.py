"""Drive a real cluster with a client generated from Apache IoTDB's own datanode.thrift.

Usage: run datanode.thrift [FAMILY ...]

A family of calls is a module calls_FAMILY.py. Its functions named check_* take a
harness.Cluster, which they share, and run in the order of the file. It may set WORKERS
(3 by default) and FLAGS for `quern cluster`.

With no family named all run, and a method that none of them has checked is a failure.
"""

import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

import harness


def run_family(family: str, folder: Path) -> bool:
    module = importlib.import_module(f"calls_{family}")
    checks = [(name, check) for name, check in vars(module).items() if name.startswith("check_")]
    assert checks, f"{module.__name__} checks nothing"
    with harness.Cluster(folder, getattr(module, "WORKERS", 3), getattr(module, "FLAGS", [])) as cluster:
        for name, check in checks:
            start = time.monotonic()
            try:
                check(cluster)
            except Exception:  # noqa: BLE001 (the other families still run)
                print(f"FAIL {family} {name}\n{traceback.format_exc()}\n{cluster.log()[-4000:]}")
                return False
            print(f"ok {family} {name} ({time.monotonic() - start:.1f} s)", flush=True)
    return True


def main() -> int:
    upstream, *chosen = sys.argv[1:]
    families = chosen or sorted(path.stem.removeprefix("calls_") for path in Path(__file__).parent.glob("calls_*.py"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        harness.generate(Path(upstream), folder)
        passed = [run_family(family, folder / family) for family in families]
        methods = harness.methods()
    print(f"called and checked {len(methods & harness.CHECKED)} of upstream's {len(methods)} methods")
    if not chosen and methods - harness.CHECKED:
        print("not checked:", ", ".join(sorted(methods - harness.CHECKED)))
        return 1
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
