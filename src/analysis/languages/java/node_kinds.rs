//! The node kinds of tree-sitter-java.

use crate::analysis::languages::NodeKinds;

pub const NODE_KINDS: NodeKinds = NodeKinds {
    files: &["program"],
    strings: &["character_literal", "string_literal"],
    interpolations: &[],
    numbers: &[
        "binary_integer_literal",
        "decimal_floating_point_literal",
        "decimal_integer_literal",
        "hex_floating_point_literal",
        "hex_integer_literal",
        "octal_integer_literal",
    ],
    keyword_values: &["false", "null_literal", "true"],
    imports: &["import_declaration", "package_declaration"],
    wrappers: &["expression_statement", "parenthesized_expression"],
    token_trees: &[],
    blocks: &["block", "constructor_body"],
    calls: &["method_invocation"],
    macro_calls: &[],
    // Annotations are read in `syntax`, since their words are not those of other frameworks.
    decorators: &[],
    option_arguments: &[],
    test_tables: &["array_initializer", "element_value_array_initializer"],
    ifs: &["if_statement"],
    handlers: &["catch_clause"],
    raises: &["throw_statement"],
    jumps: &["break_statement", "continue_statement", "return_statement"],
    jump_scopes: &[
        "constructor_declaration",
        "lambda_expression",
        "method_declaration",
    ],
    functions: &["constructor_declaration", "method_declaration"],
    declarations: &["variable_declarator"],
    static_declarations: &[],
    collections: &["array_initializer"],
    conditionals: &["if_statement", "ternary_expression"],
    result_first_conditionals: &[],
    comparisons: &["binary_expression"],
    pattern_arms: &[],
    list_arms: &["switch_block_statement_group", "switch_rule"],
};
