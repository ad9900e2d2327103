// An OpenID provider. Prints its issuer, then reads its one client's callback from stdin.

import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const accounts = {
  u1: { preferred_username: "alice", groups: ["staff", "ops"] },
  u2: { email: "bo@example.com", email_verified: true },
  u3: { preferred_username: "eve", email: "bo@example.com", email_verified: false },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);
const [callback] = await once(createInterface(process.stdin), "line");

const provider = new Provider(issuer, {
  clients: [{ client_id: "notes", client_secret: "s3cret: +&%", redirect_uris: [callback] }],
  claims: { profile: ["preferred_username", "groups"], email: ["email", "email_verified"] },
  pkce: { required: () => true },
  // The library's own login page loads a font from another site.
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
});

async function logIn(request, response) {
  const accountId = new URL(request.url, issuer).searchParams.get("as");
  if (!accountId) {
    const links = Object.keys(accounts).map((id) => `<p><a href="?as=${id}">${id}</a>`);
    return response.setHeader("Content-Type", "text/html").end(links.join(""));
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? logIn : serve)(request, response),
);
console.log("ready");
