#pragma once

#include <map>
#include <set>

#include "model/semantics/program.hpp"

namespace ptxlab::semantics {

// ptxas may turn a float `mul` and an `add` that carry no rounding modifier into one fused operation, which rounds
// once. This works out, for one function, where it did.
class Contractions {
 public:
  struct Product {
    const ptx::Instruction* multiplication = nullptr;
    size_t operand = 1;  // of the addition
    bool is_negated = false;
  };

  // With no products, and certain, the addition is a plain one.
  struct Fusion {
    std::vector<Product> products;
    bool is_certain = true;   // that it is fused with its only product; else it may be with any, or with none
    bool is_unknown = false;  // it may be fused with a product that we could not find
  };

  Contractions(const ptx::Function& function, const MachineLines& machine);

  Fusion fusion_of(const ptx::Instruction& addition) const;
  // Whether an addition needs the factors of this multiplication.
  bool is_fused(const ptx::Instruction& multiplication) const { return fused_.contains(&multiplication); }
  bool is_rescaled(const ptx::Instruction& multiplication) const;

 private:
  void index_definitions();
  const ptx::Instruction* definition_of(const std::string& name, const ptx::Instruction& use) const;
  std::optional<Product> product_in(const ptx::Instruction& addition, size_t operand) const;
  std::optional<MachineArithmetic> machine_code_of(const ptx::Instruction& instruction) const;
  Fusion work_out(const ptx::Instruction& addition) const;

  const ptx::Function& function_;
  const MachineLines& machine_;
  std::map<std::string, std::vector<const ptx::Instruction*>> definitions_;
  std::set<std::string> may_hold_product_;
  std::map<int, int> arithmetic_by_line_;
  std::map<const ptx::Instruction*, Fusion> fusions_;
  std::set<const ptx::Instruction*> fused_;
};

}  // namespace ptxlab::semantics
