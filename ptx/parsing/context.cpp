// Turns declarations into variables and registers.
#include "ptx/parsing/context.h"

namespace d4r::ptx {
namespace {

constexpr std::size_t most_variables = std::size_t{1} << 20;
constexpr std::uint64_t most_names_in_ranges = 1 << 13;
constexpr std::size_t longest_name_of_range = 255;

Space space_named(const Declaration& declaration) {
    for (const Space space : {Space::global, Space::shared, Space::local, Space::constant, Space::param}) {
        if (name_of(space) == declaration.space) {
            return space;
        }
    }
    if (declaration.space != "tex") {
        throw SyntaxError(declaration.line, "registers can be declared only inside a function");
    }
    return Space::global;
}

AddressInitializer resolve_address(const Scopes& scopes, const NamedAddress& address, std::uint32_t line) {
    const Symbol* const symbol = scopes.find(address.name).symbol;
    if (symbol == nullptr || symbol->kind == Symbol::Kind::registers) {
        throw SyntaxError(line, text("{} is not a declared variable or function", excerpt(address.name)));
    }
    const bool is_function = symbol->kind == Symbol::Kind::function;
    return {address.offset, address.size, address.shift, address.generic, is_function, symbol->index, address.addend};
}

Storage& add_storage(Function& function) {
    const auto storage = std::make_shared<Storage>();
    function.storage.push_back(storage);
    return *storage;
}

}  // namespace

void ModuleContext::count_range(std::string_view name, std::uint64_t count, std::uint32_t line) {
    if (name.size() > longest_name_of_range) {
        throw SyntaxError(line, text("the name of a range has more than {} characters", longest_name_of_range));
    }
    if (count > most_names_in_ranges - names_in_ranges) {
        throw SyntaxError(
            line, text("the module's ranges stand for more than {} variables and labels", most_names_in_ranges));
    }
    names_in_ranges += count;
}

VariableIndex ModuleContext::declare_variable(Declaration declaration, Linkage linkage, FunctionIndex owner) {
    const std::uint32_t count = declaration.range.value_or(1);
    if (module.variables.size() + count > most_variables) {
        throw SyntaxError(declaration.line, text("the module has more than {} variables", most_variables));
    }
    if (declaration.range && !declaration.initializer.empty()) {
        throw SyntaxError(declaration.line, "a range of variables cannot have an initialiser");
    }
    if (declaration.range) {
        count_range(declaration.name, count, declaration.line);
    }
    Variable variable{.name = declaration.name,
                      .space = space_named(declaration),
                      .linkage = linkage,
                      .type = type_named(declaration.type),
                      .size = declaration.size,
                      .alignment = declaration.alignment,
                      .owner = owner,
                      .is_pointer = declaration.is_pointer,
                      .is_array = declaration.is_array || declaration.vector_size > 1,
                      .line = declaration.line};
    auto first = static_cast<VariableIndex>(module.variables.size());
    const Symbol* const earlier = owner == no_index && !declaration.range ? scopes.find(variable.name).symbol : nullptr;
    if (earlier != nullptr) {
        const bool is_variable = earlier->kind == Symbol::Kind::variable;
        if (is_variable && linkage == Linkage::external) {
            return earlier->index;
        }
        if (!is_variable || module.variables[earlier->index].linkage != Linkage::external) {
            throw SyntaxError(declaration.line, text("{} is defined twice", excerpt(variable.name)));
        }
        first = earlier->index;
        module.variables[first] = variable;
    } else {
        for (std::uint32_t number = 0; number < count; ++number) {
            if (declaration.range) {
                variable.name = storage.keep_name(text("{}{}", declaration.name, number));
            }
            scopes.declare(variable.name, {Symbol::Kind::variable, first + number});
            module.variables.push_back(variable);
        }
    }
    if (!declaration.initializer.empty()) {
        module.variables[first].initializer = std::move(declaration.initializer);
    }
    for (const NamedAddress& address : declaration.addresses) {
        module.variables[first].addresses.push_back(resolve_address(scopes, address, declaration.line));
    }
    return first;
}

FunctionContext::FunctionContext(ModuleContext& outer, FunctionIndex function_index)
    : shared(outer),
      index(function_index),
      function(outer.module.functions[function_index]),
      storage(add_storage(function)) {}

void FunctionContext::declare_registers(const Declaration& declaration) {
    if (declaration.is_array || !declaration.initializer.empty() || declaration.vector_size > 4) {
        throw SyntaxError(declaration.line, text("register {} must be a scalar or a vector of two or four, with no "
                                                 "initialiser",
                                                 excerpt(declaration.name)));
    }
    shared.scopes.declare(declaration.name, {Symbol::Kind::registers, 0, type_named(declaration.type),
                                             declaration.vector_size, declaration.range});
}

RegisterIndex FunctionContext::index_of(const FoundSymbol& found, std::string_view name) {
    const auto next = static_cast<RegisterIndex>(function.registers.size());
    const auto [entry, is_new] = register_indices.try_emplace(found.identity, next);
    if (is_new && found.symbol->vector_size == 1) {
        function.registers.push_back({name, found.symbol->type});
    } else if (is_new) {
        for (const char element : std::string_view("xyzw", found.symbol->vector_size)) {
            function.registers.push_back({storage.keep_name(text("{}.{}", name, element)), found.symbol->type});
        }
    }
    return entry->second;
}

Operand FunctionContext::whole_register(const FoundSymbol& found, std::string_view name) {
    const RegisterIndex first = index_of(found, name);
    const Type type = found.symbol->type;
    if (found.symbol->vector_size == 1) {
        return read_operand(first, type);
    }
    std::vector<Operand> elements(found.symbol->vector_size);
    for (std::uint32_t element = 0; element < elements.size(); ++element) {
        elements[element] = read_operand(first + element, type);
    }
    return {.kind = OperandKind::vector, .type = type, .elements = storage.keep(elements)};
}

}  // namespace d4r::ptx
