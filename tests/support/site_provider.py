"""oidc-provider-mock behind TLS, made to demand PKCE, and able to give faulty answers."""

import base64
import hashlib
import threading
from urllib.parse import parse_qs, urlsplit

import flask
import jwt
import oidc_provider_mock
import requests
from werkzeug.serving import make_server

from tests.support.site_authority import new_certificates


class Provider:
    def __init__(self, folder, public_url):
        self.files = new_certificates(folder)
        self.behave()
        self._challenges = {}
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        app.before_request(self._check_verifier)
        app.after_request(self._alter)
        tls = str(self.files.server), str(self.files.key)
        self._server = make_server("127.0.0.1", 0, app, threaded=True, ssl_context=tls)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        registration = {"redirect_uris": [f"{public_url}/sign-in/oidc/callback"]}
        self.client = self.ask("POST", f"{self.url}/oauth2/clients", json=registration).json()

    def behave(self):
        self.in_token, self.in_answers, self.signing_key = {}, {}, None

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def variables(self, **changed):
        usual = {
            "ISSUER": f"{self.url}/",
            "CLIENT_ID": self.client["client_id"],
            "CLIENT_SECRET": self.client["client_secret"],
            "CA_FILE": str(self.files.authority),
            "OPERATORS": "admins",
            "USERS": "lab",
            "VIEWERS": "auditors",
        }
        return {f"GPUPOOL_OIDC_{name}": value for name, value in {**usual, **changed}.items()}

    def ask(self, method, url, **options):
        answer = requests.request(method, url, verify=self.files.authority, allow_redirects=False, **options)
        assert answer.ok, answer.text
        return answer

    def set_person(self, subject, name, groups=("lab",), **claims):
        body = {"preferred_username": name, "groups": groups, **claims}
        self.ask("PUT", f"{self.url}/users/{subject}", json=body)

    def _check_verifier(self):
        if flask.request.path != "/oauth2/token":
            return None
        form = flask.request.form
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        is_right = self._challenges[form["code"]] == base64.urlsafe_b64encode(digest).decode().rstrip("=")
        return None if is_right else ({"error": "invalid_grant"}, 400)

    def _alter(self, response):
        for code in parse_qs(urlsplit(response.location or "").query).get("code", []):
            self._challenges[code] = flask.request.args["code_challenge"]
        if response.is_json:
            body = {**response.json, **self.in_answers.get(flask.request.path, {})}
            if "id_token" in body and (self.in_token or self.signing_key):
                claims = jwt.decode(body["id_token"], options={"verify_signature": False}) | self.in_token
                own = jwt.PyJWK(flask.g.oidc_provider_mock_storage.jwk.as_dict(is_private=True)).key
                body["id_token"] = jwt.encode(claims, *(self.signing_key or (own, "RS256")))
            response.data = flask.json.dumps(body)
        return response
