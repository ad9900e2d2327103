//! The clouds as providers, and the tables with which a job signs in without a stored key.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ProviderKind;
use crate::base::secrets::Secret;

/// A cloud that hosts several makers' models. The setting `provider` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cloud {
    /// Amazon Bedrock.
    Bedrock,
    /// Google's Vertex AI.
    Vertex,
    /// Azure OpenAI and Microsoft Foundry.
    Azure,
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Every value of `provider`. [`ProviderKind`] is public and exhaustive, so it can't take the clouds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ProviderName {
    Openai,
    OpenaiResponses,
    Anthropic,
    #[serde(alias = "google")]
    Gemini,
    Openrouter,
    #[serde(alias = "copilot")]
    GithubCopilot,
    Ollama,
    Bedrock,
    Vertex,
    Azure,
}

impl ProviderName {
    pub(super) fn kind(self) -> Option<ProviderKind> {
        match self {
            Self::Openai => Some(ProviderKind::Openai),
            Self::OpenaiResponses => Some(ProviderKind::OpenaiResponses),
            Self::Anthropic => Some(ProviderKind::Anthropic),
            Self::Gemini => Some(ProviderKind::Gemini),
            Self::Openrouter => Some(ProviderKind::Openrouter),
            Self::GithubCopilot => Some(ProviderKind::GithubCopilot),
            Self::Ollama => Some(ProviderKind::Ollama),
            Self::Bedrock | Self::Vertex | Self::Azure => None,
        }
    }

    pub(super) fn cloud(self) -> Option<Cloud> {
        match self {
            Self::Bedrock => Some(Cloud::Bedrock),
            Self::Vertex => Some(Cloud::Vertex),
            Self::Azure => Some(Cloud::Azure),
            _ => None,
        }
    }
}

/// `[identity]`: the OIDC token that says which job this is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct IdentityConfig {
    /// The job's OIDC token. Unset, GitHub Actions is asked.
    pub(crate) token: Option<Secret>,
    /// A file that holds that token.
    ///
    /// It is read again for each exchange.
    pub(crate) token_file: Option<PathBuf>,
    /// The audience to ask GitHub for. Unset, the provider's.
    pub(crate) audience: Option<String>,
}

/// `[aws]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AwsConfig {
    /// Bedrock's region.
    pub(crate) region: Option<String>,
    /// The role to assume.
    pub(crate) role_arn: Option<String>,
    /// The name in CloudTrail. Unset, `rune`.
    pub(crate) role_session_name: Option<String>,
    /// Where roles are assumed. Unset, the region's.
    pub(crate) sts_url: Option<String>,
    /// A profile of `~/.aws`. Unset, `default`.
    pub(crate) profile: Option<String>,
    /// A fixed key's ID.
    pub(crate) access_key_id: Option<Secret>,
    /// That key's secret.
    pub(crate) secret_access_key: Option<Secret>,
    /// That key's session token.
    pub(crate) session_token: Option<Secret>,
}

/// `[google]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GoogleConfig {
    /// Vertex AI's project.
    pub(crate) project: Option<String>,
    /// Its location. Unset, `global`.
    pub(crate) location: Option<String>,
    /// `projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/ID`
    pub(crate) workload_identity_provider: Option<String>,
    /// An account to act as after the exchange.
    pub(crate) service_account: Option<String>,
    /// A credential file, or its JSON.
    pub(crate) credentials: Option<Secret>,
    /// Another address for the exchange.
    pub(crate) sts_url: Option<String>,
    /// Another address for a service account's tokens.
    pub(crate) iam_url: Option<String>,
}

/// `[azure]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AzureConfig {
    /// The resource's name, which gives its address.
    pub(crate) resource: Option<String>,
    /// The tenant in Entra.
    pub(crate) tenant_id: Option<String>,
    /// The app or managed identity.
    pub(crate) client_id: Option<String>,
    /// A secret in place of the job's identity.
    pub(crate) client_secret: Option<Secret>,
    /// The login host, outside Azure's public cloud.
    pub(crate) authority_host: Option<String>,
    /// The token's scope there.
    pub(crate) scope: Option<String>,
}

/// `[anthropic]`: its own federation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AnthropicConfig {
    /// The rule of Anthropic's federation.
    pub(crate) federation_rule_id: Option<String>,
    /// Its organisation.
    pub(crate) organization_id: Option<String>,
    /// Its service account.
    pub(crate) service_account_id: Option<String>,
}

/// `[openai]`: its own federation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OpenaiConfig {
    /// The provider in OpenAI's federation.
    pub(crate) identity_provider_id: Option<String>,
    /// Its service account.
    pub(crate) service_account_id: Option<String>,
    /// Another address for the exchange.
    pub(crate) token_url: Option<String>,
}
