"""Vinci from Python: libvinci's jobs, with NumPy arrays in and out.

    result = vinci.run("model.onnx", inputs={"x": x}, chip="ascend310p3", dim={"batch": 1})
    print(result["time_us"], result["arrays"])

A workload is the path of a file, an `Expression` or a `Kernel`. Keywords are the command line's
options, with `_` for `-`: True turns a switch on, a list repeats an option, and a dict gives
KEY=VALUE for each of its entries. Each function returns what the command prints under --json.
"""
import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional, Union

import numpy

__all__ = ["Error", "Expression", "Kernel", "job", "llm", "plan", "run", "sweep", "tune",
           "verify", "version"]

Result = dict[str, Any]
Arrays = Optional[Mapping[str, Any]]

_INSTALLED_LIBRARY = "@LIBRARY@"
_CHECK_FAILED = 5
_MAX_RANK = 8
_BLOCK_BYTES = 32
_FOR_EXPRESSIONS = {"workload": "expression", "next_workload": "next_expression",
                    "against": "against_expression"}
_TYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
          9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}


class Expression(str):
    """Nested ONNX operators over tensor types, as for `vinci run -e`."""


Text = Union[str, "os.PathLike[str]"]
Workload = Union[Text, "Kernel"]


class Error(Exception):
    """A call that failed. `status` is its VinciStatus, and `result` what it still produced."""

    def __init__(self, message: str, status: int, result: Optional[Result] = None) -> None:
        super().__init__(message)
        self.status = status
        self.result = result


class _Array(ctypes.Structure):
    _fields_ = [("type", ctypes.c_int), ("rank", ctypes.c_int),
                ("dim", ctypes.c_int64 * _MAX_RANK), ("data", ctypes.c_void_p)]


def _open_library() -> ctypes.CDLL:
    built = Path(__file__).resolve().parent / "../../build/api/install/libvinci.so"
    found = [path for path in (_INSTALLED_LIBRARY, str(built)) if os.path.exists(path)]
    library = ctypes.CDLL(os.environ.get("VINCI_LIBRARY") or [*found, "libvinci.so.0"][0])
    library.vinci_create.restype = ctypes.c_void_p
    library.vinci_output.restype = ctypes.POINTER(_Array)
    for name in ("version", "message", "result", "output_name", "builder_message"):
        getattr(library, "vinci_" + name).restype = ctypes.c_char_p
    return library


_library = _open_library()


def _texts(value: Any) -> list[str]:
    if isinstance(value, bool):
        return ["on" if value else "off"]
    if isinstance(value, Mapping):
        return [f"{key}={','.join(_texts(entry))}" for key, entry in value.items()]
    if isinstance(value, (list, tuple, range, numpy.ndarray)):
        return [text for entry in value for text in _texts(entry)]
    return [] if value is None else [str(value)]


class _Context:
    def __init__(self, handle: ctypes.c_void_p) -> None:
        self.handle = handle

    def call(self, function: str, *arguments: Any) -> Any:
        return getattr(_library, "vinci_" + function)(self.handle, *arguments)

    def check(self, status: int) -> None:
        if status != 0:
            raise Error(os.fsdecode(self.call("message")), status)

    def set(self, option: str, value: Any) -> None:
        if isinstance(value, (list, tuple)):
            for entry in value:
                self.set(option, entry)
        elif isinstance(value, Kernel):
            if option != "workload":
                raise TypeError(f"a Kernel can be the workload, but not '{option}'")
            self.check(self.call("set_kernel", value._builder))
        else:
            if isinstance(value, Expression):
                option = _FOR_EXPRESSIONS.get(option, option)
            for text in _texts(value):
                self.check(self.call("set_named", option.encode(), os.fsencode(text)))

    def set_array(self, function: str, name: str, values: Any) -> None:
        given = numpy.asarray(values)
        given = numpy.require(given, given.dtype.newbyteorder("="), "C")
        types = [number for number, known in _TYPES.items() if known == given.dtype.name]
        if not types or given.ndim > _MAX_RANK:
            raise TypeError(f"'{name}': Vinci has no {given.dtype} tensors of rank {given.ndim}")
        array = _Array(types[0], given.ndim, given.shape, given.ctypes.data)
        self.check(self.call(function, os.fsencode(name), ctypes.byref(array)))

    def to_numpy(self, array: _Array) -> Any:
        """A type that NumPy lacks, such as bfloat16, becomes float32."""
        values = numpy.empty(array.dim[:array.rank], _TYPES.get(array.type, "float32"))
        address = ctypes.c_void_p(values.ctypes.data)
        if array.type in _TYPES:
            ctypes.memmove(address, array.data, values.nbytes)
        else:
            self.check(self.call("array_to_float32", ctypes.byref(array), address))
        return values

    def result(self) -> Optional[Result]:
        text = self.call("result")
        result: Optional[Result] = json.loads(text) if text else None
        index = 0
        while result and (array := self.call("output", index)):
            name = os.fsdecode(self.call("output_name", index))
            result.setdefault("arrays", {})[name] = self.to_numpy(array.contents)
            index += 1
        return result


@contextlib.contextmanager
def _context() -> Iterator[_Context]:
    context = _Context(ctypes.c_void_p(_library.vinci_create()))
    if not context.handle:
        raise MemoryError
    try:
        yield context
    finally:
        context.call("destroy")


def _operator(form: str) -> Callable[[Any, Any], "Value"]:
    return lambda self, other: Value(form.format(self, other))


class Value:
    """A number that a kernel computes as it runs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        raise TypeError("only the chip knows this value: use Kernel.when, .min or .max")

    __add__, __radd__ = _operator("({0} + {1})"), _operator("({1} + {0})")
    __sub__, __rsub__ = _operator("({0} - {1})"), _operator("({1} - {0})")
    __mul__, __rmul__ = _operator("({0} * {1})"), _operator("({1} * {0})")
    __floordiv__, __rfloordiv__ = _operator("({0} / {1})"), _operator("({1} / {0})")
    __mod__, __rmod__ = _operator("({0} % {1})"), _operator("({1} % {0})")
    __lt__, __le__ = _operator("({0} < {1})"), _operator("({0} <= {1})")
    __gt__, __ge__ = _operator("({0} > {1})"), _operator("({0} >= {1})")

    def __eq__(self, other: Any) -> "Value":  # type: ignore[override]
        return Value(f"({self} == {other})")

    def __ne__(self, other: Any) -> "Value":  # type: ignore[override]
        return Value(f"({self} != {other})")


def _attributes(attributes: Mapping[str, Any]) -> list[str]:
    """A keyword may end in `_`, since `from` is Python's own."""
    def text(value: Any) -> str:
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(text, value))}]"
        return str(int(value) if isinstance(value, bool) else value)
    return [f"{key.rstrip('_')}={text(value)}" for key, value in attributes.items()]


class Buffer:
    """A tensor or a buffer of a kernel. `b[i]` starts at index i of its first dimension, and
    `b(row=16)` is an operand with attributes."""

    def __init__(self, address: str, element: str, shape: Sequence[int]) -> None:
        self.address, self.element, self.shape = address, element, list(shape)

    def __str__(self) -> str:
        return self.address

    def __getitem__(self, index: Union[int, Value]) -> "Buffer":
        if not self.shape or isinstance(index, int) and not 0 <= index < self.shape[0]:
            raise IndexError(f"{self.address} has the shape {self.shape}")
        step = self._bytes(self.shape[1:])
        return Buffer(f"{self.address} + {step} * {index}", self.element, self.shape[1:])

    def _bytes(self, shape: Sequence[int]) -> int:
        return int(numpy.prod(shape)) * int(self.element.lstrip("bfiu")) // 8

    def _row_blocks(self) -> int:
        blocks, rest = divmod(self._bytes(self.shape[-1:]), _BLOCK_BYTES)
        if rest:
            raise ValueError(f"the rows of {self.address} are not whole blocks of 32 bytes")
        return blocks

    def __call__(self, **attributes: Any) -> str:
        return f"{self.address} {{{', '.join(_attributes(attributes))}}}"

    @property
    def next(self) -> "Buffer":
        """The slot of the next pass, which this pass fills ahead."""
        return Buffer(f"next({self.address})", self.element, self.shape)

    @property
    def slot(self) -> Value:
        """Which of its slots this pass has: the usual id for an explicit flag."""
        return Value(f"slot({self.address})")


class Kernel:
    """Builds a kernel of tile IR. The library adds the addresses, and the flags too unless `flags`
    is "explicit". Every tile operation and instruction is a method: `k.copy(tile, x, run=32)`,
    `k.vadd.f16(a, a, b, lanes=64)`, `k.set_flag("mte2", "vector", 0)`."""

    _ELEMENTS = {"f32": 1, "u8": 2, "i8": 3, "u16": 4, "i16": 5, "i32": 6, "i64": 7, "f16": 10,
                 "u32": 12, "bf16": 16}
    block, blocks = Value("block"), Value("blocks")
    subblock, subblocks = Value("subblock"), Value("subblocks")
    min, max = staticmethod(_operator("min({0}, {1})")), staticmethod(_operator("max({0}, {1})"))

    def __init__(self, name: str, blocks: int = 1, flags: str = "automatic") -> None:
        self._builder = ctypes.c_void_p()
        if flags not in ("automatic", "explicit"):
            raise ValueError(f"flags is 'automatic' or 'explicit', not {flags!r}")
        self._flags = flags
        self._tensors: list[str] = []
        self._names = 0
        with _context() as context:
            context.check(context.call("builder_create", name.encode(), ctypes.c_int64(blocks),
                                       ctypes.byref(self._builder)))

    def __del__(self, destroy: Any = _library.vinci_builder_destroy) -> None:
        destroy(self._builder)

    def __getattr__(self, name: str) -> "_Operation":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Operation(self, name)

    def _check(self, status: int) -> None:
        if status != 0:
            raise Error(os.fsdecode(_library.vinci_builder_message(self._builder)), status)

    def _add(self, statement: str) -> None:
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in (__name__, "contextlib"):
            frame = frame.f_back
        self._check(_library.vinci_builder_add_statement(self._builder, statement.encode(),
                                                         frame.f_lineno))

    def _name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"

    def _tensor(self, role: int, name: str, element: str, shape: Sequence[int]) -> Buffer:
        if element not in self._ELEMENTS or len(shape) > _MAX_RANK:
            raise TypeError(f"'{name}': a kernel has no {element} tensors of rank {len(shape)}")
        public = _Array(self._ELEMENTS[element], len(shape), tuple(shape))
        self._check(_library.vinci_builder_add_tensor(self._builder, role, name.encode(),
                                                      ctypes.byref(public), None))
        self._tensors.append(name)
        return Buffer(name, element, shape)

    def input(self, name: str, element: str, shape: Sequence[int]) -> Buffer:
        return self._tensor(0, name, element, shape)

    def output(self, name: str, element: str, shape: Sequence[int]) -> Buffer:
        return self._tensor(1, name, element, shape)

    def workspace(self, name: str, size: int) -> Buffer:
        return self._tensor(2, name, "u8", [size])

    def buffer(self, memory: str, element: str, shape: Sequence[int], **attributes: Any) -> Buffer:
        """Room in `memory` for one pass through the loop or condition that is open."""
        name = attributes.pop("name", None) or self._name(memory)
        if memory not in ("channel", "gm"):
            attributes.setdefault("flags", self._flags)
        self._add(" ".join([f"buffer {name} {memory} {element}{list(shape)}",
                            *_attributes(attributes)]))
        return Buffer(name, element, shape)

    def channel(self, workspace: Buffer, element: str, shape: Sequence[int],
                **attributes: Any) -> Buffer:
        """Carries a matrix from L0C to UB or from UB to L1, through `workspace` if it must."""
        return self.buffer("channel", element, shape, **attributes,
                           argument=self._tensors.index(workspace.address))

    def let(self, value: Any) -> Value:
        name = self._name("value")
        self._add(f"let {name} = {value}")
        return Value(name)

    def load(self, mnemonic: str, address: Buffer) -> Value:
        """For example, `k.load("ld_gm.i32", counts[i])`."""
        name = self._name("loaded")
        self._add(f"{mnemonic} {name}, {address}")
        return Value(name)

    def map_rows(self, function: str, rows: int, *operands: Buffer, **attributes: Any) -> None:
        """`map` over whole rows. An operand whose rows are one block is broadcast along them."""
        widths = [each._row_blocks() for each in operands]
        self.map(*(each(stride=[width, int(width > 1)]) for each, width in zip(operands, widths)),
                 function=function, box=[rows, widths[0]], **attributes)

    def reduce_rows(self, function: str, tile: Buffer) -> Buffer:
        """Gives a new buffer with one block for each row, filled with that row's result."""
        rows, columns = tile.shape
        packed = self.buffer("ub", tile.element, [rows])
        spread = self.buffer("ub", tile.element, [rows, _BLOCK_BYTES // tile._bytes([1])])
        self.reduce(packed, tile(stride=[tile._row_blocks(), 1]), function=function, box=[rows, 1],
                    count=columns)
        self.spread(spread, packed, count=rows)
        return spread

    def range(self, start: Any, stop: Any = None, step: Any = 1) -> Iterator[Value]:
        """A loop on the chip. Python passes through its body once."""
        if stop is None:
            start, stop = 0, start
        name = self._name("index")
        self._add(f"for {name} from {start} below {stop} step {step} {{")
        yield Value(name)
        self._add("}")

    @contextlib.contextmanager
    def when(self, *conditions: Value) -> Iterator[None]:
        """Runs its body on the chip where all the comparisons hold."""
        for condition in conditions:
            self._add(f"if {str(condition)[1:-1]} {{")
        yield
        for _ in conditions:
            self._add("}")


class _Operation:
    def __init__(self, kernel: Kernel, name: str) -> None:
        self._kernel, self._name = kernel, name

    def __getattr__(self, element: str) -> "_Operation":
        return _Operation(self._kernel, f"{self._name}.{element}")

    def __call__(self, *operands: Any, **attributes: Any) -> None:
        texts = ["-" if operand is None else str(operand) for operand in operands]
        self._kernel._add(f"{self._name} {', '.join(texts + _attributes(attributes))}")


def job(name: str, *arguments: Any, inputs: Arrays = None, expected: Arrays = None,
        **options: Any) -> Result:
    """Calls vinci_NAME of vinci.h, whose further `arguments` are texts or None. An Expression or a
    Kernel may come before them, in place of `workload=`."""
    if arguments and isinstance(arguments[0], (Expression, Kernel)):
        options, arguments = {"workload": arguments[0], **options}, arguments[1:]
    with _context() as context:
        for option, value in options.items():
            context.set(option, value)
        for port, values in (inputs or {}).items():
            if isinstance(values, (str, os.PathLike)):
                context.set("input", {port: values})
            else:
                context.set_array("set_input", port, values)
        for port, values in (expected or {}).items():
            context.set_array("set_expected", port, values)
        texts = [None if argument is None else os.fsencode(argument) for argument in arguments]
        # A job that is not given its paths then refuses, where it would have read a stray pointer.
        status = context.call(name, *texts, None, None)
        message = os.fsdecode(context.call("message"))  # reading the result may clear it
        result = context.result()
        if status != 0:
            raise Error(message, status, result)
        return result or {}


def version() -> str:
    return os.fsdecode(_library.vinci_version())


def run(workload: Workload, inputs: Arrays = None, **options: Any) -> Result:
    """`inputs` are arrays or files, by name. With values, result["arrays"] holds the outputs."""
    return job("run", inputs=inputs, workload=workload, **options)


def verify(workload: Workload, inputs: Arrays = None, expected: Arrays = None,
           **options: Any) -> Result:
    """A mismatch is no error here: result["passed"] tells."""
    try:
        return job("verify", inputs=inputs, expected=expected, workload=workload, **options)
    except Error as error:
        if error.status != _CHECK_FAILED or not error.result or error.result["passed"]:
            raise
        return error.result


def plan(workload: Workload, **options: Any) -> Result:
    """Compiles without running. result["kernels"] has each kernel's schedule and estimates."""
    return job("plan", workload=workload, **options)


def tune(workload: Workload, **options: Any) -> Result:
    """Searches for better schedules by simulation. For example, budget=16, bank="tuned.bank"."""
    return job("tune", workload=workload, **options)


def llm(config: Workload, **options: Any) -> Result:
    """Times whole requests to a language model. For example, batch=8, prompt=512, generate=128."""
    return job("llm", workload=config, **options)


def sweep(workload: Workload, *more: Workload, **options: Any) -> Result:
    """For example, vary={"core.count": [8, 16, 24]}. With search=N, it runs only N designs, chosen
    to find the Pareto front. result["points"] suits pandas."""
    return job("sweep", None, workload=workload, **options, next_workload=more)
