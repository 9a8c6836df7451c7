//! The names that a grammar gives to the constructs that the shared readers look for.

type Kinds = &'static [&'static str];

/// Each list holds node kinds from the grammar's `node-types.json`. It is empty where the language
/// has no such construct.
pub struct NodeKinds {
    /// The root of a file.
    pub files: Kinds,
    pub strings: Kinds,
    /// Code inside a string.
    pub interpolations: Kinds,
    pub numbers: Kinds,
    /// `true`, `null` and the like.
    pub keyword_values: Kinds,
    pub imports: Kinds,
    /// Nodes that only wrap another, and that a formatter adds or removes.
    pub wrappers: Kinds,
    /// The unparsed arguments of a macro.
    pub token_trees: Kinds,
    pub blocks: Kinds,
    /// Their `function` field names what is called, or else all that precedes their `arguments`.
    pub calls: Kinds,
    /// Their `macro` field names what is called.
    pub macro_calls: Kinds,
    pub decorators: Kinds,
    /// Arguments of a declaring call that can hold options, as in `test(name, {skip: true}, ..)`.
    pub option_arguments: Kinds,
    /// What can hold a test's rows of inputs and expected values.
    pub test_tables: Kinds,
    /// What makes the checks inside it conditional.
    pub ifs: Kinds,
    pub loops: Kinds,
    pub handlers: Kinds,
    pub raises: Kinds,
    /// `return`, `break` and `continue`.
    pub jumps: Kinds,
    /// The functions and closures that a `return` leaves.
    pub jump_scopes: Kinds,
    /// The functions of production code.
    pub functions: Kinds,
    /// What gives a value a name.
    pub declarations: Kinds,
    /// Those that outlive a call even inside a function.
    pub static_declarations: Kinds,
    /// What defines a name that a test could use, in its `name`, `left`, `pattern` or `property` field.
    /// One with none of these lists the names.
    pub definitions: Kinds,
    /// Literal lists, sets and maps.
    pub collections: Kinds,
    /// They have a `condition` and a `consequence` field.
    pub conditionals: Kinds,
    /// As in `result if condition else other`.
    pub result_first_conditionals: Kinds,
    /// The arms of a `match` or `switch`.
    pub pattern_arms: Kinds,
    /// Arms that list several values, of which any may match.
    pub list_arms: Kinds,
}
