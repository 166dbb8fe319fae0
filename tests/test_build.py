import subprocess
import sys


def test_import_needs_numpy_alone_and_keeps_subnormals():
    program = (
        "import sys, stochad\n"
        "heavy = {'scipy', 'matplotlib', 'river', 'sklearn', 'pandas', 'joblib', 'tqdm'}\n"
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)\n"
        "assert float('1e-310') * 1.0 > 0\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
