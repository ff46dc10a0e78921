#include "model/plan.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace ptxlab {

Shape evaluate_shape(const Strings& expressions, const Variables& variables) {
  Shape shape{1, 1, 1};
  for (size_t axis = 0; axis < expressions.size(); ++axis)
    shape.at(axis) = std::min<int64_t>(evaluate_count(expressions[axis], variables), axis == 0 ? UINT32_MAX : 1 << 20);
  return shape;
}

Launch make_launch(const Plan& plan, size_t kernel, const Inputs& inputs) {
  Variables variables = variables_at(plan, inputs.n);
  const KernelPlan& shape = plan.kernels[kernel];
  Launch launch{shape.kernel,
                evaluate_shape(shape.grid, variables),
                evaluate_shape(shape.block, variables),
                static_cast<int64_t>(std::clamp(evaluate(shape.shared, variables), 0.0L, 1e9L)),
                std::string(shape.parameter_bytes, '\0'),
                {},
                shape.block_is_guess,
                shape.block_fits_poorly,
                shape.cluster,
                shape.kernel && shape.kernel->program && shape.kernel->program->grid_workspace};
  for (size_t axis = 0; axis < 3; ++axis)
    launch.grid.at(axis) = static_cast<int64_t>(round_up(launch.grid.at(axis), launch.cluster_shape().at(axis)));
  for (const Binding& binding : shape.bindings) {
    const Argument& argument = plan.arguments[binding.argument];
    const std::string& content = inputs.contents[binding.argument];
    if (argument.kind == Argument::Kind::scalar) {
      // The kernels may declare one argument with different types, such as int and size_t.
      Scalar type = argument.element.fields[0].type;
      uint64_t bits = read_scalar(content, 0, type);
      write_scalar(launch.parameters, binding.offset, binding.type,
                   binding.type == type && binding.divisor == 1
                       ? bits
                       : encode(binding.type, decode(type, bits) / binding.divisor));
    } else if (argument.kind == Argument::Kind::array) {
      uint64_t size = std::min<uint64_t>(inputs.bytes[binding.argument], launch.parameters.size() - binding.offset);
      launch.parameters.replace(binding.offset, size, repeat_to(content, size));
    } else if (argument.kind == Argument::Kind::buffer && argument.fill != FillKind::null) {
      launch.pointers.push_back({binding.offset, {binding.argument}});
    }
  }
  return launch;
}

Inputs bare_inputs(const Plan& plan, int64_t n) {
  InputSpace bare{plan.arguments};
  for (Argument& argument : bare.arguments)
    if ((argument.kind == Argument::Kind::buffer && argument.fill != FillKind::null) ||
        argument.kind == Argument::Kind::variable)
      argument.fill = FillKind::zeros;
  return make_inputs(bare, n, ValueMix::timing, 0);
}

Launch bare_launch(const Plan& plan, size_t kernel, int64_t n) {
  return make_launch(plan, kernel, bare_inputs(plan, n));
}

Workload make_workload(const Plan& plan, const Inputs& inputs) {
  Workload workload{buffers_for(plan, inputs)};
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const KernelPlan& shape = plan.kernels[index];
    Side& side = workload.sides.emplace_back(Side{shape.name, {make_launch(plan, index, inputs)}});
    for (int launch = 1; launch < plan.launches; ++launch) {
      for (size_t buffer = 0; buffer < workload.buffers.size(); ++buffer)
        if (const Buffer& output = workload.buffers[buffer]; output.is_poisoned && !output.is_variable)
          side.operations.emplace_back(Fill{{buffer}, output.size, static_cast<uint8_t>(output.pattern[0])});
      side.operations.push_back(side.operations[0]);
    }
    for (const Binding& binding : shape.bindings)
      if (!binding.variable.empty())
        side.variables.push_back({binding.argument, shape.kernel->module, binding.variable});
  }
  return workload;
}

}  // namespace ptxlab
