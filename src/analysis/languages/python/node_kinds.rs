//! The node kinds of tree-sitter-python.

use crate::analysis::languages::NodeKinds;

pub const NODE_KINDS: NodeKinds = NodeKinds {
    files: &["module"],
    strings: &["string"],
    interpolations: &["interpolation"],
    numbers: &["float", "integer"],
    keyword_values: &["false", "none", "true"],
    imports: &["import_from_statement", "import_statement"],
    wrappers: &["expression_statement", "parenthesized_expression"],
    token_trees: &[],
    blocks: &["block"],
    calls: &["call"],
    macro_calls: &[],
    decorators: &["decorator"],
    option_arguments: &[],
    test_tables: &["decorator", "dictionary", "list", "tuple"],
    ifs: &["if_statement"],
    handlers: &["except_clause"],
    raises: &["raise_statement"],
    jumps: &["break_statement", "continue_statement", "return_statement"],
    jump_scopes: &["function_definition"],
    functions: &["function_definition", "lambda"],
    declarations: &["assignment"],
    static_declarations: &[],
    collections: &["dictionary", "list", "set"],
    conditionals: &["elif_clause", "if_statement"],
    result_first_conditionals: &["conditional_expression"],
    comparisons: &["comparison_operator"],
    pattern_arms: &["case_clause"],
    list_arms: &[],
};
