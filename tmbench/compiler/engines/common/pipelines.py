"""How the cores with DSP instructions differ."""

from tmbench.compiler.engines.common.work import Work


def chains_loads(work: Work) -> bool:
    """Whether loads are quickest one after another, and flash has at most a small cache, as on a
    Cortex-M4. The later cores need each load well before its use."""
    return work.node.cpu.pipeline == "cortex-m4"


def has_quick_vmla(work: Work) -> bool:
    """Whether the FPU multiplies and adds in one cycle."""
    return work.node.cpu.pipeline == "cortex-m7"


def predicts_branches(work: Work) -> bool:
    """Whether the core predicts branches, so that the end of each loop costs a wrong prediction."""
    return work.node.cpu.pipeline == "cortex-m7"
