//! The server's name and version. Since 2026-07-28 there is no handshake to give them in, so each
//! result carries them.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolResult, GetPromptResult, GetSkillResult, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListSkillsResult, ListToolsResult,
    MetaObject, ProtocolVersion, ReadResourceResult,
};
use rmcp::service::RequestContext;
use serde_json::json;

const META_KEY: &str = "io.modelcontextprotocol/serverInfo";

pub fn server_info() -> Implementation {
    Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}

/// A result that has a `_meta`.
pub trait Signed: Sized {
    fn meta(&mut self) -> &mut Option<MetaObject>;

    fn signed(mut self, context: &RequestContext<RoleServer>) -> Self {
        // Versions are dates, which sort as text.
        let has_no_handshake = context
            .protocol_version()
            .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        if has_no_handshake {
            let meta = self.meta().get_or_insert_default();
            meta.insert(META_KEY.to_owned(), json!(server_info()));
        }
        self
    }
}

macro_rules! signed {
    ($($result:ty),*) => {
        $(impl Signed for $result {
            fn meta(&mut self) -> &mut Option<MetaObject> {
                &mut self.meta
            }
        })*
    };
}

signed!(
    CallToolResult,
    GetPromptResult,
    GetSkillResult,
    ListPromptsResult,
    ListResourceTemplatesResult,
    ListResourcesResult,
    ListSkillsResult,
    ListToolsResult,
    ReadResourceResult
);
