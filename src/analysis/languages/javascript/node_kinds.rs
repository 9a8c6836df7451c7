//! The node kinds of tree-sitter-javascript and tree-sitter-typescript.

use crate::analysis::languages::NodeKinds;

pub const NODE_KINDS: NodeKinds = NodeKinds {
    files: &["program"],
    strings: &["regex", "string", "template_string"],
    interpolations: &["template_substitution"],
    numbers: &["number"],
    keyword_values: &["false", "null", "true", "undefined"],
    imports: &["import_statement"],
    wrappers: &["expression_statement", "parenthesized_expression"],
    token_trees: &[],
    blocks: &["statement_block"],
    calls: &["call_expression"],
    macro_calls: &[],
    decorators: &["decorator"],
    option_arguments: &["object"],
    test_tables: &["array", "decorator", "object"],
    ifs: &["if_statement"],
    handlers: &["catch_clause"],
    raises: &["throw_statement"],
    jumps: &["break_statement", "continue_statement", "return_statement"],
    jump_scopes: &[
        "arrow_function",
        "function_declaration",
        "function_expression",
    ],
    functions: &[
        "arrow_function",
        "function_declaration",
        "function_expression",
        "method_definition",
    ],
    declarations: &["variable_declarator"],
    static_declarations: &[],
    collections: &["array", "object"],
    conditionals: &["if_statement", "ternary_expression"],
    result_first_conditionals: &[],
    comparisons: &["binary_expression"],
    pattern_arms: &["switch_case"],
    list_arms: &[],
};
