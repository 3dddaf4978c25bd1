// @ts-check
// An OpenID Connect provider for tests. Usage: node provider.mjs PORT
// Each start makes a new signing key, so a restart is a key rotation. Anyone signs in with any password.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

/** @type {Record<string, string[]>} */
const groups = { ann: ["finance"], reporting: ["finance"], root: ["service_admin", "ann"], robot: ["robots"] };

// What Entra puts in a token in place of the groups of a user who has more than 200.
const overage = { _claim_names: { groups: "src1" }, _claim_sources: { src1: { endpoint: "https://graph.example/getMemberObjects" } } };

const machines = ["reporting", "root", "robot", "crowded"].map((id) => ({
  client_id: id,
  client_secret: `${id}-secret`,
  grant_types: ["client_credentials"],
  response_types: [],
}));
const browser = { client_id: "console", client_secret: "console-secret", redirect_uris: ["http://127.0.0.1/callback"] };

new Provider(`http://127.0.0.1:${port}`, {
  clients: [...machines, browser],
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ["sub"], profile: ["realm_access"] },
  conformIdTokenClaims: false,
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, realm_access: { roles: groups[sub] ?? [] } }) }),
  extraTokenClaims: (_, token) => (token.clientId === "crowded" ? overage : { realm_access: { roles: groups[token.clientId ?? ""] } }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
    },
  },
}).listen(port, "127.0.0.1");
