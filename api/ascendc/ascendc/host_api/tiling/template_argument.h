/* An operator lists the template arguments that its kernel may be built with. Vinci builds only the
 * ones that --entry gives, so the lists come to nothing. */
#ifndef VINCI_TEMPLATE_ARGUMENT_H
#define VINCI_TEMPLATE_ARGUMENT_H

#include <kernel_operator.h>

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#endif
