import httpx

from tests.support import user

BODIES = {
    "/v1/chat/completions": {"messages": [user("Hi")]},
    "/v1/messages": {"messages": [user("Hi")], "max_tokens": 9},
    "/v1/responses": {"input": "Hi"},
}


def test_only_the_same_key_with_the_same_salt_shares_a_prefix_cache_on_any_api(serve):
    gateway = serve()

    def salts(key, **fields):
        for path, body in BODIES.items():
            reply = httpx.post(gateway.url + path, json=body | fields, headers={"x-api-key": key})
            reply.raise_for_status()
        (salt,) = {job.sampling.cache_salt for job in gateway.jobs[-len(BODIES) :]}
        return salt

    own = salts("a")
    others = [salts("b"), salts("a", cache_salt="b"), salts("ab"), salts("b", cache_salt=own)]
    assert len({own, *others, salts("a")}) == 5
