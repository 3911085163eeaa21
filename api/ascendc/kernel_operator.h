/* Vinci's Ascend C. A kernel that includes this header is built by the host's C++ compiler and runs
 * on the host. Each call then records the instructions that it stands for, with its source line.
 * docs/ascend-c.md lists the calls. */
#ifndef VINCI_KERNEL_OPERATOR_H
#define VINCI_KERNEL_OPERATOR_H

#include "vinci/copies.h"
#include "vinci/cube.h"
#include "vinci/dumps.h"
#include "vinci/formulas.h"
#include "vinci/launch.h"
#include "vinci/matmul.h"
#include "vinci/queues.h"
#include "vinci/rows.h"
#include "vinci/sorting.h"
#include "vinci/transposes.h"

#endif
