// Keeps an agent's calls through Chokepoint authorized. It needs jose.
// Under a private CA, start Node with NODE_EXTRA_CA_CERTS naming the ca.crt beside the key file.
import { readFileSync } from "node:fs";
import { importJWK, SignJWT, type JWK } from "jose";

interface KeyFile {
  client_id: string;
  token_endpoint: string;
  kid: string;
  private_key: JWK;
  servers: Record<string, string>;
}

/** One agent acting for one person. It is an authProvider of @modelcontextprotocol/client. */
export class Chokepoint {
  #keyFile: string;
  #personToken: () => string | Promise<string>;
  #token?: Promise<string>;
  #refreshAt = 0;

  constructor(keyFile: string, personToken: () => string | Promise<string>) {
    this.#keyFile = keyFile;
    this.#personToken = personToken;
  }

  /** The MCP URL of "<namespace>/<name>", or of a name in the agent's own namespace. */
  url(server: string): string {
    const key = this.#key();
    const url = key.servers[server.includes("/") ? server : `${key.client_id.split("/")[0]}/${server}`];
    if (!url) throw new Error(`${this.#keyFile} has no server ${server}`);
    return url;
  }

  token(): Promise<string> {
    if (!this.#token || Date.now() >= this.#refreshAt) {
      this.#refreshAt = Infinity; // Callers share the exchange that is under way.
      this.#token = this.#exchange().catch((error) => {
        this.#token = undefined;
        throw error;
      });
    }
    return this.#token;
  }

  async onUnauthorized(): Promise<void> {
    this.#refreshAt = 0;
  }

  /** For transports that take a fetch in place of an authProvider. */
  fetch = async (url: string | URL, init?: RequestInit): Promise<Response> => {
    const send = async () => {
      const headers = new Headers(init?.headers);
      headers.set("Authorization", `Bearer ${await this.token()}`);
      return fetch(url, { ...init, headers });
    };
    const response = await send();
    if (response.status !== 401) return response;
    await response.body?.cancel();
    await this.onUnauthorized();
    return send();
  };

  #key(): KeyFile {
    return JSON.parse(new TextDecoder().decode(readFileSync(this.#keyFile)));
  }

  async #exchange(): Promise<string> {
    const key = this.#key(); // It may have been rotated.
    const subjectToken = await this.#personToken();
    const began = Date.now();
    const assertion = await new SignJWT({ iss: key.client_id, sub: key.client_id, aud: key.token_endpoint })
      .setProtectedHeader({ alg: "ES256", kid: key.kid })
      .setJti(crypto.randomUUID())
      .setIssuedAt()
      .setExpirationTime("1m")
      .sign(await importJWK(key.private_key, "ES256"));
    const response = await fetch(key.token_endpoint, {
      method: "POST",
      redirect: "error",
      signal: AbortSignal.timeout(30_000),
      body: new URLSearchParams({
        grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
        subject_token: subjectToken.trim(),
        subject_token_type: "urn:ietf:params:oauth:token-type:access_token",
        client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        client_assertion: assertion,
      }),
    });
    if (!response.ok) throw new Error(`Chokepoint gave no token: ${response.status} ${await response.text()}`);
    const { access_token, expires_in } = (await response.json()) as { access_token: string; expires_in: number };
    // A token ends with the person's, so it may live only seconds.
    this.#refreshAt = began + 1000 * Math.max(expires_in - 60, expires_in / 2);
    return access_token;
  }
}
