/* The gradients of any objective, for the CPU's loops and the device's kernels. */
#ifndef PGW_BOOST_GRADIENTS_H
#define PGW_BOOST_GRADIENTS_H

#include "objective/table.h"

#define PGW_DERIVE_CASE(name)                                                                      \
    case PGW_FORMULA_##name:                                                                       \
        return name##_derive(parameters, in, i);

/* How a pass comes by a row's derivatives. */
PGW_KERNEL_INLINE uint32_t pgw_pass_formula(const pgw_loss *loss)
{
    return loss->stored ? (uint32_t)PGW_READ_STORED : loss->formula;
}

PGW_KERNEL_INLINE pgw_derivatives pgw_unweighted(uint32_t formula,
                                                 const pgw_objective_parameters *parameters,
                                                 const pgw_gradient_inputs *in, size_t i)
{
    switch (formula) {
        PGW_OBJECTIVE_TABLE(PGW_DERIVE_CASE, PGW_OMIT, PGW_OMIT, PGW_OMIT)
    default:
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a stored loss comes here */
        return (pgw_derivatives){in->gradients[i], in->hessians[i]};
    }
}

/* Row `i` in a pass. A loop that gives constants for the first three has no branch left. */
PGW_KERNEL_INLINE pgw_derivatives pgw_row_derivatives(uint32_t formula, bool weighted, bool scaled,
                                                      const pgw_objective_parameters *parameters,
                                                      const pgw_gradient_inputs *in, size_t i)
{
    double weight = weighted ? in->weights[i] : 1;
    pgw_derivatives d = pgw_unweighted(formula, parameters, in, i);

    if (scaled)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a stored loss is never scaled */
        weight *= in->labels[i] == 1 ? parameters->scale_pos_weight : 1.0F;
    return (pgw_derivatives){d.grad * weight, d.hess * weight};
}

/* The same, where nothing is constant. */
PGW_KERNEL_INLINE pgw_derivatives pgw_derivatives_of(const pgw_loss *loss,
                                                     const pgw_gradient_inputs *in, size_t i)
{
    return pgw_row_derivatives(pgw_pass_formula(loss), in->weights,
                               !loss->stored && loss->parameters.scale_pos_weight != 1,
                               &loss->parameters, in, i);
}

/* What a STORED objective stores for row `i`. */
PGW_KERNEL_INLINE pgw_derivatives
pgw_derivatives_to_store(uint32_t formula, const pgw_objective_parameters *parameters,
                         const pgw_gradient_inputs *in, size_t i)
{
    switch (formula) {
        PGW_OBJECTIVE_TABLE(PGW_OMIT, PGW_DERIVE_CASE, PGW_OMIT, PGW_OMIT)
    default:
        return (pgw_derivatives){0, 0};
    }
}

#endif
