from pathlib import Path

from setuptools import find_packages, setup

NAME = "satpose_ros"
SIM = ["moderngl>=5.10", "trimesh>=5.2", "mapbox-earcut>=1.0", "basemap-data>=1.3"]
# What trimesh needs for Draco, COLLADA, STEP, and text that is not UTF-8.
MESH_FORMATS = ["DracoPy>=1.4", "pycollada>=0.8", "cascadio>=0.0.16", "charset-normalizer>=3"]
BUNDLES = sorted(path.parent.name for path in Path("models").glob("*/manifest.json"))
ROS_MESSAGES = ["sensor-msgs", "geometry-msgs", "diagnostic-msgs", "nav-msgs", "std-srvs"]


def files(folder: str, pattern: str) -> tuple[str, list[str]]:
    return f"share/{NAME}/{folder}", sorted(str(path) for path in Path(folder).glob(pattern))


setup(
    name=NAME,
    version="0.2.0",
    description="The pose of a known spacecraft, with its covariance, from one camera's images.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=[*find_packages(include=[NAME, f"{NAME}.*"]), f"{NAME}.models"],
    package_dir={f"{NAME}.models": "models"},
    package_data={
        "": ["*.json", "*.yaml", "shaders/*"],
        f"{NAME}.models": ["*/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        files("launch", "*.launch.py"),
        files("config", "*.*"),
        # The cards. They also make `colcon build --symlink-install` create the folder mapped above.
        *(files(f"models/{name}", "README.md") for name in BUNDLES),
    ],
    install_requires=[
        "numba>=0.68",
        "scipy>=1.8",
        "numpy>=1.24",
        # JetPack has an OpenCV of its own, which is built for NumPy 1.
        "numpy<2; 'tegra' in platform_release and python_version < '3.13'",
        "opencv-python-headless>=4.5; 'tegra' not in platform_release",
        # Later ones add a second to every start, importing ml_dtypes.
        "onnx>=1.16,<1.19; python_version < '3.14'",
        "onnx>=1.19; python_version >= '3.14'",
        "onnxruntime>=1.18",
        # Earlier ones abort on ARM when cores are offline.
        "onnxruntime>=1.27; platform_machine == 'aarch64' and python_version >= '3.11'",
        "lz4>=3.1",
        "matplotlib>=3.6",
        "mcap>=1.2",
        "pillow>=9",
        "pydantic>=2.5",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "threadpoolctl>=3.1",
        "typer>=0.15",
        "zstandard>=0.18",
    ],
    extras_require={
        "ros": ["ros-rclpy[fastrtps]==7.1.6", *(f"ros-jazzy-{name}==5.3.6" for name in ROS_MESSAGES)],
        "sim": SIM,
        "train": [*SIM, *MESH_FORMATS, "torch>=2.6"],
        "tensorrt": ["tensorrt-cu12>=10.3,<12; 'tegra' not in platform_release", "cuda-bindings>=12.8,<13"],
        "tensorrt-rtx": ["tensorrt-rtx>=1.7,<2", "cuda-bindings>=13,<14"],
        "dev": [
            "pytest>=8",
            "pytest-xdist>=3",
            "ruff==0.17.8",
            "mypy==2.5.0",
            "types-PyYAML",
            "import-linter>=2",
            "tensorrt-rtx==1.7.*",
            "cuda-bindings>=12.8",
            "colcon-ros",
            # Later ones dropped the command that `colcon build --symlink-install` calls.
            "setuptools>=71,<80",
        ],
    },
    entry_points={
        "console_scripts": [
            f"satpose = {NAME}.__main__:main",
            f"pose_node = {NAME}.ros.pose_node:main",
            f"filter_node = {NAME}.ros.filter_node:main",
            f"simulator_node = {NAME}.ros.simulator_node:main",
        ]
    },
)
