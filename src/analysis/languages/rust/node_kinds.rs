//! The node kinds of tree-sitter-rust.

use crate::analysis::languages::NodeKinds;

pub const NODE_KINDS: NodeKinds = NodeKinds {
    files: &["source_file"],
    strings: &["char_literal", "raw_string_literal", "string_literal"],
    interpolations: &[],
    numbers: &["float_literal", "integer_literal"],
    keyword_values: &["false", "true"],
    imports: &["use_declaration"],
    wrappers: &["expression_statement", "parenthesized_expression"],
    token_trees: &["token_tree"],
    blocks: &["block"],
    calls: &["call_expression"],
    macro_calls: &["macro_invocation"],
    decorators: &[],
    option_arguments: &[],
    test_tables: &["array_expression", "attribute_item", "token_tree"],
    ifs: &["if_expression"],
    handlers: &[],
    raises: &[],
    jumps: &[
        "break_expression",
        "continue_expression",
        "return_expression",
    ],
    jump_scopes: &["closure_expression", "function_item"],
    functions: &["function_item"],
    declarations: &["const_item", "let_declaration", "static_item"],
    static_declarations: &["static_item"],
    collections: &["array_expression"],
    conditionals: &["if_expression"],
    result_first_conditionals: &[],
    comparisons: &["binary_expression"],
    pattern_arms: &["match_arm"],
    list_arms: &[],
};
