// An OpenID Connect provider on loopback, for the Go and browser tests. It takes the redirect URI
// as its argument, prints its own URL when it is ready, and ends when its input does.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const redirect_uris = [process.argv[2]];

const provider = new Provider(issuer, {
  clients: [
    { client_id: "confidential", client_secret: "a secret: with & odd % characters", redirect_uris },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris },
    { client_id: "bot", client_secret: "secret", grant_types: ["client_credentials"], response_types: [] },
  ],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { profile: ["name"], email: ["email", "email_verified"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, name: `Name of ${sub}`, email: `${sub}@example.com`, email_verified: true }),
  }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({ scope: "", audience: resource, accessTokenFormat: "jwt" }),
    },
  },
  ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
});
// The provider's forms name a font on the web. This keeps a browser from asking for it.
server.on("request", (_, response) => response.setHeader("Content-Security-Policy", "default-src 'unsafe-inline'"));
server.on("request", provider.callback());

// The library's own notices go to standard output too.
console.log(`issuer ${issuer}`);
process.stdin.on("end", () => process.exit()).resume();
