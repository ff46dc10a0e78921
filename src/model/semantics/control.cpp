// Branches and calls.
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;
using PtxOperands = std::vector<ptx::Operand>;

Term address_of_argument(Emitter& emitter, const ptx::Operand& argument) {
  return emitter.address({.kind = ptx::Operand::Kind::address, .parts = {argument}});
}

void call_directly(Emitter& emitter, const ptx::Function& callee, const PtxOperands& results,
                   const PtxOperands& arguments) {
  require(callee.has_body && !callee.is_kernel && results.size() == callee.results.size() &&
          arguments.size() == callee.parameters.size());
  Symbols& symbols = emitter.symbols();
  Call call{symbols.routine_of(callee)};
  auto pass = [&](const ptx::Variable& formal, const ptx::Operand& actual, bool is_result) {
    if (formal.space != "reg") {
      const ptx::Variable* given = emitter.function().find(actual.text);
      require(given && given->space == "param");
      call.arguments.push_back({symbols.find_variable(call.routine, formal.name)->base,
                                emitter.slot_of(address_of_argument(emitter, actual))});
      return;
    }
    Slot own = *symbols.find_register(call.routine, formal.name);
    if (is_result)
      call.results.push_back({emitter.register_of(actual), own});
    else
      call.arguments.push_back({own, emitter.slot_of(emitter.read(actual, ptx::type_bits(formal.type)))});
  };
  for (size_t index = 0; index < results.size(); ++index) pass(callee.results[index], results[index], true);
  for (size_t index = 0; index < arguments.size(); ++index) pass(callee.parameters[index], arguments[index], false);
  emitter.effect({.kind = Kind::call, .target = static_cast<uint32_t>(emitter.program().calls.size())});
  emitter.program().calls.push_back(std::move(call));
}

// The functions that the driver supplies.
void call_system(Emitter& emitter, const std::string& name, const PtxOperands& results, const PtxOperands& arguments) {
  auto pointer = [&](size_t index) {
    return emitter.effect({.kind = Kind::load, .bytes = 8}, {address_of_argument(emitter, required(arguments, index))},
                          64);
  };
  if (name == "__assertfail") {
    emitter.effect({.kind = Kind::trap}, {pointer(0)});
    return;
  }
  require(name == "vprintf");
  Term count = emitter.effect({.kind = Kind::print}, {pointer(0), pointer(1)}, 32);
  if (!results.empty())
    emitter.effect({.kind = Kind::store, .bytes = 4}, {address_of_argument(emitter, results[0]), count});
}

bool takes(const std::vector<ptx::Variable>& formals, const PtxOperands& actuals, const ptx::Function& caller) {
  return std::ranges::equal(formals, actuals, [&](const ptx::Variable& formal, const ptx::Operand& actual) {
    const ptx::Variable* given = caller.find(actual.text);
    return !given || (given->space == formal.space && given->size() == formal.size());
  });
}

// Tries each function that would fit. A label ends an instruction's computations, so the pointer is kept aside.
void call_through_pointer(Emitter& emitter, const Form& form, Term pointer, const PtxOperands& results,
                          const PtxOperands& arguments) {
  Slot target = emitter.hidden("callee", 64);
  emitter.write(target, pointer);
  emitter.end();
  Emitter::Label done = emitter.new_label();
  for (const auto& callee : emitter.program().module->functions) {
    if (callee.is_kernel || !callee.has_body || !takes(callee.results, results, emitter.function()) ||
        !takes(callee.parameters, arguments, emitter.function()))
      continue;
    emitter.begin(form.instruction());
    Emitter::Label next = emitter.new_label();
    emitter.branch(next, ~equal(emitter.value_in(target), emitter.symbols().address_of_function(callee)));
    call_directly(emitter, callee, results, arguments);
    emitter.branch(done);
    emitter.place(next);
  }
  emitter.effect({.kind = Kind::trap});
  emitter.place(done);
}

void call(Emitter& emitter, Form& form) {
  auto items_of = [](const ptx::Operand& list) {
    return list.kind == ptx::Operand::Kind::list ? list.parts : PtxOperands{list};
  };
  size_t position = form[0].kind == ptx::Operand::Kind::list ? 1 : 0;
  PtxOperands results = position == 1 ? form[0].parts : PtxOperands{};
  bool has_arguments = position + 1 < form.operand_count() && form[position + 1].kind != ptx::Operand::Kind::name;
  PtxOperands arguments = has_arguments ? items_of(form[position + 1]) : PtxOperands{};
  const ptx::Function* callee = emitter.program().module->find_function(form[position].text);
  if (!callee)
    call_through_pointer(emitter, form, emitter.read(form[position], 64), results, arguments);
  else if (emitter.is_as_meant() && lower_library_call(emitter, *callee, results, arguments))
    return;
  else if (callee->has_body)
    call_directly(emitter, *callee, results, arguments);
  else
    call_system(emitter, callee->name, results, arguments);
}

void branch_by_table(Emitter& emitter, Form& form) {
  const auto& body = emitter.function().body;
  auto table = std::ranges::find_if(body, [&](const ptx::Instruction& line) { return has(line.labels, form[1].text); });
  require(form.take("idx") && table != body.end() && table->opcode == ".branchtargets");
  for (size_t index = 0; index < table->operands.size(); ++index)
    emitter.branch(emitter.label(table->operands[index].text), equal(emitter.read(form[0], 32), index));
  emitter.effect({.kind = Kind::trap});
}

}  // namespace

bool lower_control(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  if (one_of(opcode, {"bra", "brx", "call", "ret"})) form.take("uni");
  if (opcode == "bra") {
    const ptx::Instruction& instruction = form.instruction();
    Term guard = instruction.guard.empty() ? Term() : emitter.read({.text = instruction.guard}, 1);
    emitter.branch(emitter.label(form[0].text), instruction.guard_negated ? ~guard : guard);
  } else if (opcode == "brx") {
    branch_by_table(emitter, form);
  } else if (opcode == "call") {
    call(emitter, form);
  } else if (one_of(opcode, {"ret", "exit"})) {
    emitter.effect({.kind = opcode == "exit" || emitter.function().is_kernel ? Kind::exit : Kind::leave});
  } else if (opcode == "trap") {
    emitter.effect({.kind = Kind::trap});
  } else if (one_of(opcode, {"nanosleep", "griddepcontrol"})) {
    // They change only when things happen, or which other launch they overlap.
    form.take_any({"launch_dependents", "wait"});
  } else {
    return false;
  }
  return true;
}

}  // namespace ptxlab::semantics
