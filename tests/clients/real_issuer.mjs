// An OpenID provider for the tests: oidc-provider, with a login page that has a button for each user.
// Its one argument is a JSON file, which real_issuer.py writes.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const { url, users, clients, scopes, features } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(url, {
  clients,
  jwks: { keys: [{ ...key, kid: "test" }] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ["sub"], profile: ["name"] },
  scopes: ["openid", "offline_access", ...scopes],
  conformIdTokenClaims: false, // so that the ID token has the name, as most issuers' do
  findAccount: (_, sub) => users[sub] && { accountId: sub, claims: () => ({ sub, name: users[sub].name }) },
  extraTokenClaims: (_, token) => ({ groups: users[token.accountId]?.groups }),
  rotateRefreshToken: true,
  renderError: (ctx, { error, error_description }) => {
    ctx.type = "text"; // the default page loads a font from the internet
    ctx.body = `${error}: ${error_description}`;
  },
  features: {
    devInteractions: { enabled: false },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: scopes.join(" "), accessTokenFormat: "jwt" }),
    },
    ...features,
  },
});

async function interact(request, response) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(request, response);
  if (prompt.name === "login" && request.method === "GET") {
    const buttons = Object.keys(users).map((user) => `<button name="user" value="${user}">${user}</button>`);
    response.setHeader("content-type", "text/html");
    return response.end(`<!doctype html><title>Login</title><form method="post">${buttons.join("")}</form>`);
  }
  if (prompt.name === "login") {
    const accountId = new URLSearchParams(await text(request)).get("user");
    return provider.interactionFinished(request, response, { login: { accountId } });
  }
  // Consent is given without asking, as for a company's own applications.
  const grant = grantId
    ? await provider.Grant.find(grantId)
    : new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  for (const [resource, missing] of Object.entries(prompt.details.missingResourceScopes ?? {})) {
    grant.addResourceScope(resource, missing.join(" "));
  }
  return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
}

// What the tests ask to see.
const events = [];
for (const name of ["registration_create.success", "refresh_token.consumed", "grant.revoked"]) {
  provider.on(name, () => events.push(name));
}

const callback = provider.callback();
createServer((request, response) => {
  if (request.url === "/events") return response.end(JSON.stringify(events));
  if (!request.url.startsWith("/interaction/")) return callback(request, response);
  return interact(request, response).catch((error) => response.writeHead(400).end(String(error)));
}).listen(new URL(url).port, "127.0.0.1");
