//! The node kinds of tree-sitter-go.

use crate::analysis::languages::NodeKinds;

pub const NODE_KINDS: NodeKinds = NodeKinds {
    files: &["source_file"],
    strings: &[
        "interpreted_string_literal",
        "raw_string_literal",
        "rune_literal",
    ],
    interpolations: &[],
    numbers: &["float_literal", "int_literal"],
    keyword_values: &["false", "nil", "true"],
    imports: &["import_declaration", "package_clause"],
    wrappers: &["expression_statement", "parenthesized_expression"],
    token_trees: &[],
    blocks: &["block"],
    calls: &["call_expression"],
    macro_calls: &[],
    decorators: &[],
    option_arguments: &[],
    test_tables: &["composite_literal"],
    ifs: &["if_statement"],
    handlers: &[],
    raises: &[],
    jumps: &["break_statement", "continue_statement", "return_statement"],
    jump_scopes: &["func_literal", "function_declaration", "method_declaration"],
    functions: &["function_declaration", "method_declaration"],
    declarations: &["const_spec", "short_var_declaration", "var_spec"],
    static_declarations: &[],
    collections: &["composite_literal"],
    conditionals: &["if_statement"],
    result_first_conditionals: &[],
    comparisons: &["binary_expression"],
    pattern_arms: &[],
    list_arms: &["expression_case"],
};
