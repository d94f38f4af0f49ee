"""A real archive and a tree of headers with just the names that tmbench reads in TFLM's."""

import subprocess
from pathlib import Path

from tests.support import needs

M4 = ("-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard")
_INTERPRETER = """
extern "C" const char* TfLiteTypeGetName() { return ""; }
void MicroPrintf(const char*, ...);
namespace tflite {
struct MicroInterpreter {
  int AllocateTensors();
  int Invoke();
  int SetDecompressionMemory(int);
  int IsTensorCompressed(int);
};
int MicroInterpreter::Invoke() { return 0; }
int MicroInterpreter::SetDecompressionMemory(int) { return 0; }
int MicroInterpreter::AllocateTensors() {
#ifndef RELEASE
  MicroPrintf("");
#endif
  return 0;
}
#ifdef COMPRESSION
int MicroInterpreter::IsTensorCompressed(int) { return 0; }
#endif
}
#ifdef DYNAMIC_MEMORY
extern "C" void TfLiteIntArrayCreate() {}
#endif
"""
_KERNELS = """
extern "C" int arm_fully_connected_s8();
namespace tflite {
#ifdef CMSIS
int Register_FULLY_CONNECTED_INT8() { return arm_fully_connected_s8(); }
#endif
int Register_FULLY_CONNECTED() { return 0; }
int Register_ADD() { return 0; }
int Register_MUL() { return 0; }
int Register_SUB() { return 0; }
int Register_IF() { return 0; }
}
"""
_METHODS = {
    "FULLY_CONNECTED": "FullyConnected",
    **{n: n.title() for n in ["ADD", "MUL", "SUB", "IF", "TANH"]},
}
_METHOD = """
TfLiteStatus Add{1}(const TFLMRegistration& registration = Register_{0}()) {{
  return AddBuiltin(BuiltinOperator_{0}, registration, Parse{1});
}}
"""


def library(*flags, prefix=""):
    needs.tools(f"{prefix}g++")
    for name, source in (("interpreter", _INTERPRETER), ("kernels", _KERNELS)):
        command = [f"{prefix}g++", *flags, "-c", "-xc++", "-", "-o", f"{name}.o"]
        subprocess.run(command, input=source, text=True, check=True)
    Path("lib.a").unlink(missing_ok=True)
    subprocess.run([f"{prefix}ar", "rcs", "lib.a", "interpreter.o", "kernels.o"], check=True)
    return Path("lib.a")


def tree(third_party="tensorflow/lite/micro/tools/make/downloads"):
    methods = "".join(_METHOD.format(*pair) for pair in _METHODS.items())
    files = {
        "tensorflow/lite/micro/micro_mutable_op_resolver.h": (
            f'#include "flatbuffers/flatbuffers.h"\n{methods}'
        ),
        f"{third_party}/flatbuffers/include/flatbuffers/flatbuffers.h": "",
        f"{third_party}/gemmlowp/fixedpoint/fixedpoint.h": "",
    }
    for name, text in files.items():
        Path("tflm", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tflm", name).write_text(text)
    return "tflm"
