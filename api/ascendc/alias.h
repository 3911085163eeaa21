/* The toolkit has many headers that kernels name. Each is this file, since Vinci has just one. */
#include <kernel_operator.h>
