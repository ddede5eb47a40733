// An OpenID provider for the integration tests. Usage: node provider.js. It prints its issuer.
// Anyone signs in with any password, through its development pages.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const groups = { bob: ["payments-oncall", "everyone"] };
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients: [
    { client_id: "support-app", client_secret: "secret", redirect_uris: [`${issuer}/signed-in`] },
    { client_id: "reporting-job", client_secret: "secret", grant_types: ["client_credentials"], response_types: [] },
  ],
  pkce: { required: () => false },
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: () => "urn:chokepoint",
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ audience: "chokepoint", scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
});
server.on("request", provider.callback());

console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
