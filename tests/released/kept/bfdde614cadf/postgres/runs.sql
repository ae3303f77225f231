--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: planpact; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA planpact;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: commits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.commits (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    length bigint NOT NULL,
    head text NOT NULL,
    lines text NOT NULL
);


--
-- Name: executions; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.executions (
    key bigint NOT NULL,
    execution_id text NOT NULL,
    plan_id text,
    name text,
    started_at bigint NOT NULL,
    steps_total bigint NOT NULL,
    status text,
    completed_at bigint,
    steps_executed bigint,
    error_code text,
    plan_state text,
    state text,
    parent_execution_id text,
    root text,
    redrives text,
    is_rollback boolean NOT NULL,
    sealed boolean NOT NULL,
    owner_token text,
    owner_process text,
    lease_until bigint,
    pruned_at bigint,
    path text,
    wake_at bigint,
    read_to bigint,
    last_message bigint,
    caller_key text,
    labels text,
    priority bigint,
    woken_at bigint,
    crashes bigint,
    set_aside text,
    signalled boolean,
    progress_events bigint,
    progress_bytes bigint,
    request text
);


--
-- Name: format; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.format (
    version integer
);


--
-- Name: held_values; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.held_values (
    root text NOT NULL,
    digest text NOT NULL,
    value text NOT NULL
);


--
-- Name: inbox; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.inbox (
    "position" bigint NOT NULL,
    root text NOT NULL,
    execution_id text NOT NULL,
    kind text NOT NULL,
    message_key text,
    name text,
    message text NOT NULL,
    fate text
);


--
-- Name: inbox_position_seq; Type: SEQUENCE; Schema: planpact; Owner: -
--

ALTER TABLE planpact.inbox ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME planpact.inbox_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: keys; Type: SEQUENCE; Schema: planpact; Owner: -
--

CREATE SEQUENCE planpact.keys
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: labels; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.labels (
    name text NOT NULL,
    value text NOT NULL,
    started_at bigint NOT NULL,
    execution bigint NOT NULL
);


--
-- Name: permits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.permits (
    "position" bigint NOT NULL,
    ticket text NOT NULL,
    action text NOT NULL,
    root text NOT NULL,
    execution_id text NOT NULL,
    rank bigint NOT NULL,
    token text NOT NULL,
    state text NOT NULL,
    changed_at bigint
);


--
-- Name: permits_position_seq; Type: SEQUENCE; Schema: planpact; Owner: -
--

ALTER TABLE planpact.permits ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME planpact.permits_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: plans; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.plans (
    name text NOT NULL,
    state text NOT NULL,
    changed_at bigint NOT NULL
);


--
-- Name: progress; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.progress (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    number bigint NOT NULL,
    event text NOT NULL
);


--
-- Name: revision_runs; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.revision_runs (
    name text NOT NULL,
    revision bigint NOT NULL,
    execution_id text NOT NULL
);


--
-- Name: revisions; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.revisions (
    name text NOT NULL,
    revision bigint NOT NULL,
    saved_at bigint NOT NULL,
    note text,
    digest text NOT NULL,
    plan text NOT NULL
);


--
-- Name: schedules; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.schedules (
    schedule_id text NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    inputs text NOT NULL,
    missed text NOT NULL,
    overlap text NOT NULL,
    next_at bigint NOT NULL,
    retry_at bigint,
    pending_at bigint,
    pending_run text,
    pending_revision bigint,
    last_at bigint,
    last_run text,
    problem text
);


--
-- Name: snapshots; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.snapshots (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    head text NOT NULL,
    snapshot text NOT NULL
);


--
-- Name: starts; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.starts (
    action text NOT NULL,
    at bigint NOT NULL
);


--
-- Name: waits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.waits (
    execution bigint NOT NULL,
    step text NOT NULL,
    root text NOT NULL,
    path text NOT NULL,
    reason text NOT NULL,
    expires_at bigint,
    question text NOT NULL,
    wait text NOT NULL
);


--
-- Data for Name: commits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.commits (execution, seq, length, head, lines) FROM stdin;
1	0	6	70221c0cb55baa117cd10dd5d7bef9a066e02a225655ca815cf563bb767d5cda	{"seq":0,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"bfdde614cadfb864f33a1d340b11a81a43dae6515462952ee6dfe18e257c0931","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"},"relay":{"payload_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","output_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","idempotent":false,"undo":"needless"},"execute_plan":{"payload_schema":"948f0683bf64ab032e58350dd71450fb608572311291279f3f2407f62eaaf7a4","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":false},"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"d75385d34e9e7cb72152fb2fb5cd7d34bc5a0105ec5e3110f1d5085fbdcdfee9","prev":null,"hash":"891b29aa00ea8ce75e4dfef5b762f26d9e0b010f791567b6bdd8fb593f36c744","salt":"3ceed99e6f9ce0f6936719ab1b3431a4","body":{"plan":{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true},"plan_id":"af270e85-8e9a-4d65-a060-549e5706f12d","context":{"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","started_at":1798695912512,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}}}}\n{"seq":1,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"891b29aa00ea8ce75e4dfef5b762f26d9e0b010f791567b6bdd8fb593f36c744","hash":"3241a9abefdedef1020dde59c3486c0674f63288da2dd7d217eb81399b36cec2"}\n{"seq":2,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"transition","machine":"step","transition":"iterate","from":"pending","event":"items_found","to":"iterating","step":"a","body_digest":"d485bc6251ae4b33f5254f1e85539efa2ffd41182b7af94a8571c27430ee90d7","prev":"3241a9abefdedef1020dde59c3486c0674f63288da2dd7d217eb81399b36cec2","hash":"1d1f5ac472490d5ad091dc9ef70cad535ae5a9faedf3432a7e0d7ccf2bb54c52","salt":"c916b6d5b00b0ba8ac2436ca0abb28dc","body":{"items":["\\u00e9"]}}\n{"seq":3,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"call","step":"a[0]","body_digest":"851b226935cad710d8ba510c0473bdc76d70f93a70e04243f5caf3bc5e1283c4","prev":"1d1f5ac472490d5ad091dc9ef70cad535ae5a9faedf3432a7e0d7ccf2bb54c52","hash":"7cf197069af54252e5c7ffd62886e204259ea6d89cf283c6aab2d285af63d9bd","salt":"1d056d87753c4ed5f7c808afdd3e45c6","body":{"payload":{"text":"\\u00e9"}}}\n{"seq":4,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"a[0]","attempt":1,"prev":"7cf197069af54252e5c7ffd62886e204259ea6d89cf283c6aab2d285af63d9bd","hash":"983795bd66447d3c2ea6065bca0a897844e24ec74514e0e9a8c402aa22623814"}\n{"seq":5,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912513,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"relay","attempt":1,"prev":"983795bd66447d3c2ea6065bca0a897844e24ec74514e0e9a8c402aa22623814","hash":"70221c0cb55baa117cd10dd5d7bef9a066e02a225655ca815cf563bb767d5cda"}
1	6	4	c4c82164f734261b6e74c08349f7674c41d5a8effbe3ccfd594880ac342fa401	{"seq":6,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912518,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a[0]","attempt":1,"delay_ms":5,"body_digest":"10f5429565f6923fe63db74eda8d0d4bf588a5e109aa3098c6d7833e0d09e5e8","prev":"70221c0cb55baa117cd10dd5d7bef9a066e02a225655ca815cf563bb767d5cda","hash":"402a32dd2a9b7609c578c3eb4288ace0cdb336d7ddfea4103ef769b3b3e800c2","salt":"9b883349ae66d23ee0e36ab0eb0fa699","body":{"output":{"text":"\\u00e9"}}}\n{"seq":7,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912518,"kind":"undo","step":"a[0]","body_digest":"7d6c28cc6ae99d5d84cf80a5c39dcac4f168a66929b461797a9cb34700d7a82c","prev":"402a32dd2a9b7609c578c3eb4288ace0cdb336d7ddfea4103ef769b3b3e800c2","hash":"ab5219c7e6854e8a67d8c29a634e552c23041be63dd27120358c370846deda17","salt":"1be21d75ea6096e797bcb6a236fef885","body":{"action":"value","payload":{}}}\n{"seq":8,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912518,"kind":"transition","machine":"step","transition":"succeed_with_items","from":"iterating","event":"items_ended","to":"succeeded","facts":{"ending":"all"},"step":"a","prev":"ab5219c7e6854e8a67d8c29a634e552c23041be63dd27120358c370846deda17","hash":"6e8cb905adcb1c099d127c7d2c3834c3c028ed08da3d3196632cab17c02ce1bd"}\n{"seq":9,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912518,"kind":"cost","step":"relay","attempt":1,"body_digest":"2a79699db7d3de268b9e7494ed166cc82c2c9c768121f90ac118c4c4ce02309b","prev":"6e8cb905adcb1c099d127c7d2c3834c3c028ed08da3d3196632cab17c02ce1bd","hash":"c4c82164f734261b6e74c08349f7674c41d5a8effbe3ccfd594880ac342fa401","salt":"de5314c69905136a0e33b80104cb436a","body":{"amount":"0.1"}}
1	10	1	5fbe6922cb33aa0ae74165a9b16aacc04ee0f434199fdc4dab345436e42fbfdd	{"seq":10,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912518,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"start","body_digest":"1d1ecc9e2a311acc61edbf2e7d7c59d23104c651ac1e3c8a8cdf692ce38c9807","prev":"c4c82164f734261b6e74c08349f7674c41d5a8effbe3ccfd594880ac342fa401","hash":"5fbe6922cb33aa0ae74165a9b16aacc04ee0f434199fdc4dab345436e42fbfdd","salt":"64b33160cc9a52475b4825ee7e828998","body":{"payload":{"inner":true}}}
1	11	1	f9411f36620aa896b1ce5d4bb0c39a8fb36e01119a70af5606c90a8f5b0f409f	{"seq":11,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912521,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"end","body_digest":"31fdb9c73256beb53d1b9a96e2cce37987ea10cccd55e3b2c702080dbef9b842","prev":"5fbe6922cb33aa0ae74165a9b16aacc04ee0f434199fdc4dab345436e42fbfdd","hash":"f9411f36620aa896b1ce5d4bb0c39a8fb36e01119a70af5606c90a8f5b0f409f","salt":"309805dc3d9f5eb856bdc97bc51bcd19","body":{"output":{"inner":true}}}
1	12	2	47192e8dbc7e91b0dc07eb403a3f369c840ef810ca86c553ce00b62e1ec79686	{"seq":12,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912522,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"relay","attempt":1,"delay_ms":5,"body_digest":"ac8d6505fb6d23bf0728f45da34b098451bf9d60be9d66e237a8fa943037b600","prev":"f9411f36620aa896b1ce5d4bb0c39a8fb36e01119a70af5606c90a8f5b0f409f","hash":"dd289fc00c9a2fe654decfbcf9de1e1dfe819bc3a1502aafb9ad0bb82bb1d0b3","salt":"809c28f70b62b787836a3e3b721b5f89","body":{"output":{"inner":true}}}\n{"seq":13,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912522,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"b","attempt":1,"child":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","prev":"dd289fc00c9a2fe654decfbcf9de1e1dfe819bc3a1502aafb9ad0bb82bb1d0b3","hash":"47192e8dbc7e91b0dc07eb403a3f369c840ef810ca86c553ce00b62e1ec79686"}
2	0	3	8e1ae51bc8045f78d65897b89431373c8cb5e5f5b00471ad7f45e638ff3f802f	{"seq":0,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912524,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"bfdde614cadfb864f33a1d340b11a81a43dae6515462952ee6dfe18e257c0931","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"9615343f84e08af779a92e79600af79b41c50000fb394450aa122d11f00c4133","prev":null,"hash":"2f243b1049263ac926b9faec0ce98dd411bfa57f3a751796484ade634849e555","salt":"2dbf56e87a7331ab16f3e693fe5ca8e8","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"3a8d8aad-9529-494e-9ad5-c33934484cfa","context":{"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","started_at":1798695912523,"environment":[],"parent_execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87:b"}}\n{"seq":1,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912524,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"2f243b1049263ac926b9faec0ce98dd411bfa57f3a751796484ade634849e555","hash":"bdf6fa0299fa5dbc83ac82f88d1802d8b9549e72ad16939c5a09ac626dc41c9f"}\n{"seq":2,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912524,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"bdf6fa0299fa5dbc83ac82f88d1802d8b9549e72ad16939c5a09ac626dc41c9f","hash":"8e1ae51bc8045f78d65897b89431373c8cb5e5f5b00471ad7f45e638ff3f802f"}
2	3	11	7ccd51b86d0deb69810e0d5b2499cfd7e612882f4b07888ef6e85b2c6f87e764	{"seq":3,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":2,"body_digest":"7e818e0d2aa1ea00a25c2a5befd3be02bb54154aa1a364be3865947c7ac72ecd","prev":"8e1ae51bc8045f78d65897b89431373c8cb5e5f5b00471ad7f45e638ff3f802f","hash":"b9d831eff18a82d5bd44ed1630ac2828fc5eb3cc025c0a18e66e5a409cd78470","salt":"b9cd9e9d458089baef97af89869bd74b","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"3a7937893d4ffe0fd17e8162bb4c3b490fe6c377c6e8b0d2573b9c2305b523d0","prev":"b9d831eff18a82d5bd44ed1630ac2828fc5eb3cc025c0a18e66e5a409cd78470","hash":"3b05f5cfc34647faac7773ee9f5f28040d9a2aca1dbf60ec2bfc014d25019d95","salt":"28ea25b3082641eb1e9ab0bd71445f4e","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"identify_cause","body_digest":"566aee475911cf8decf44b77c440493cccca4dfdd9c7f7e0aa36290de5f1f3ea","prev":"3b05f5cfc34647faac7773ee9f5f28040d9a2aca1dbf60ec2bfc014d25019d95","hash":"61667731a2f11e6f3a47a451a9fc15a9534cbe06810704c7ba534f72d19caa3b","salt":"ab8b01eceb34d27b5161077cfb311704","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"classify_severity","body_digest":"517b5b196743623e209ad2ed4c9a35882b21e7fb2503661e0c0ba74824099c74","prev":"61667731a2f11e6f3a47a451a9fc15a9534cbe06810704c7ba534f72d19caa3b","hash":"2ce5dc439c36b5a2f80dd0682ef83fa2f4997d57aa9098c5c5c49f8771c44ea2","salt":"b15956105191f3ab1049f82c9581d878","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"halt_execution","body_digest":"7589d68dd5ad396032d6724f7269f8e3921220f57a385166898b7f7197968b14","prev":"2ce5dc439c36b5a2f80dd0682ef83fa2f4997d57aa9098c5c5c49f8771c44ea2","hash":"51d8dafd9797420b3a16a4702c3b0a0a99aa01e21f964779366743335cbfe54c","salt":"1e6f8c6e3705828441fc427a13489acd","body":{"cancelled":0}}\n{"seq":8,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"capture_failure_context","body_digest":"8ce6a467ebc5a3a5f57e8e8fbdeafa3f7cecc81c7678d82b3fe68211825df754","prev":"51d8dafd9797420b3a16a4702c3b0a0a99aa01e21f964779366743335cbfe54c","hash":"a85b3e65141aad8a38b6f5224160ef8d6fed21557ac49387056d1c5068199ffc","salt":"6cad55b753eaf9c46909b527bad083d8","body":{"completed_at":1798695912526,"duration_ms":2,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"truncate_result","body_digest":"2672923368335aa5be1b64167fdfbedf978bdbcc36a0ff1a5753be8a433d0e7c","prev":"a85b3e65141aad8a38b6f5224160ef8d6fed21557ac49387056d1c5068199ffc","hash":"d582f613e462d136f6230200c26b9d8a03205179fba6a1a7890572d4c1f8235d","salt":"04c36efadd9afd85eeaf000734b7e71c","body":{"dropped":1}}\n{"seq":10,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"validate_consistency","prev":"d582f613e462d136f6230200c26b9d8a03205179fba6a1a7890572d4c1f8235d","hash":"37f3666c69a5427a33c10f8fe53624426f5bb46906ef67d0fc8664885e15e22b"}\n{"seq":11,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"set_error","body_digest":"678e0131df2183e75c08851688ca11ad9834ab741e35f49cdc388de02f6af917","prev":"37f3666c69a5427a33c10f8fe53624426f5bb46906ef67d0fc8664885e15e22b","hash":"51385d52b3b2f29f18830b34175d6632c0676de86552876cc4a90d31f3477d30","salt":"1db39bd1348b913bb83c3ff6bd7dd30a","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"set_failure_status","prev":"51385d52b3b2f29f18830b34175d6632c0676de86552876cc4a90d31f3477d30","hash":"042e9ae3d3a74779c4fca6bf615c9be1b5bc41179aab771dd1de8c85b96ee44c"}\n{"seq":13,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"result","status":"failure","body_digest":"f2ff06d5257c935dfa0c0cb4bcda1ff0044116584f54df8fb512af0229634cec","prev":"042e9ae3d3a74779c4fca6bf615c9be1b5bc41179aab771dd1de8c85b96ee44c","hash":"7ccd51b86d0deb69810e0d5b2499cfd7e612882f4b07888ef6e85b2c6f87e764","salt":"7ca1670ba14ec5cb1ea7406dfc71bdad","body":{"result":{"plan_id":"3a8d8aad-9529-494e-9ad5-c33934484cfa","execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","status":"failure","completed_at":1798695912526,"duration_ms":2,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
2	14	6	70f00e2115c4a72d8e36e62106ca1bd90bdc6fb2cdbf3da8343183fb62b8cbb4	{"seq":14,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"persist_result","prev":"7ccd51b86d0deb69810e0d5b2499cfd7e612882f4b07888ef6e85b2c6f87e764","hash":"957b97bee270b28f0ddee2a4bb19985bd596ffe3b43516fb655b648db3dfd6ad"}\n{"seq":15,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"emit_event","body_digest":"1b6a2511a61b4206c56298ae466ad58f25bdfa5c10536269b1b2aaa841916d2e","prev":"957b97bee270b28f0ddee2a4bb19985bd596ffe3b43516fb655b648db3dfd6ad","hash":"38d0f9ed57c4d73c5451d056344fcc5e793d841c6c4e9032315338b8f2957107","salt":"ae1c0a263ecf4bd2027b1de77f469665","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"release_resources","prev":"38d0f9ed57c4d73c5451d056344fcc5e793d841c6c4e9032315338b8f2957107","hash":"851e651588832626d11ffe7a6ba67b1297ba598c120aa9d72c01b7258ecd0b8f"}\n{"seq":17,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"notify_error_handler","prev":"851e651588832626d11ffe7a6ba67b1297ba598c120aa9d72c01b7258ecd0b8f","hash":"a7ecc86e8b74f3c5070e316b7ca10838bc66dc9ae58f4bce70895dfd965a0e7a"}\n{"seq":18,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"action","action":"return_result","prev":"a7ecc86e8b74f3c5070e316b7ca10838bc66dc9ae58f4bce70895dfd965a0e7a","hash":"0f3f1296e712d19345deb9a0d24ef6ec5ba310280f22aae2a0c1bc51caea9e03"}\n{"seq":19,"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d","at":1798695912526,"kind":"seal","status":"failure","signer":"c3767b7aa481b7eb3205db6e5ad68054562c019a2858f387bd14d3ff251e29e7","signature":"385c65bbf1fad5b93582343a581e0d47abd93fdf551df76c5ce482e8560f29949f60cb03dc03df52a6eedf64e8dea8b3cecb4a8341b79ed5095e079f23881005","prev":"0f3f1296e712d19345deb9a0d24ef6ec5ba310280f22aae2a0c1bc51caea9e03","hash":"70f00e2115c4a72d8e36e62106ca1bd90bdc6fb2cdbf3da8343183fb62b8cbb4"}
1	14	2	a1cff26d483a66b4affeb09e2013e3584c4b96cee43ce1cfb3d68c8badd28ad4	{"seq":14,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912533,"kind":"transition","machine":"step","transition":"back_off","from":"running","event":"attempt_failed","to":"backoff","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":true,"halting":false,"covered":"implied","safe":true,"attempts_remain":true},"step":"b","attempt":1,"had_effect":false,"child_seal":"70f00e2115c4a72d8e36e62106ca1bd90bdc6fb2cdbf3da8343183fb62b8cbb4","error_code":"CHILD_FAILED","delay_ms":1,"wait_ms":0,"body_digest":"ca7ffc4b7ec8cedd4100bc523bc450b470dc87b750762b327f0f6463c7cbc8ef","prev":"47192e8dbc7e91b0dc07eb403a3f369c840ef810ca86c553ce00b62e1ec79686","hash":"3ed5b914bc5bd43771c4300d3f9fa0061e429f25927d304e9f67d61e1d8e42d3","salt":"86246c4fa12c4815d4422204a691f6d9","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d"}}}}\n{"seq":15,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912533,"kind":"transition","machine":"step","transition":"retry","from":"backoff","event":"wait_elapsed","to":"running","facts":{"still_running":false,"policy":"halt"},"step":"b","attempt":2,"child":"4c50736d-19c7-4b2b-891c-84845fbac0e7","prev":"3ed5b914bc5bd43771c4300d3f9fa0061e429f25927d304e9f67d61e1d8e42d3","hash":"a1cff26d483a66b4affeb09e2013e3584c4b96cee43ce1cfb3d68c8badd28ad4"}
3	0	3	4f50f7b5e740148e063fdf5a06dcf27e7311704c25f1fdd079648da953c52baf	{"seq":0,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912536,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"bfdde614cadfb864f33a1d340b11a81a43dae6515462952ee6dfe18e257c0931","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"3ed6df7ccf0397e3b4fb400d61dd5b11ab37a1b2a8269ca4c2786acc5841894d","prev":null,"hash":"43a98b3f0345f61c27c0ec9aac1a393bc97fccd333f2c50767f484bec306817c","salt":"4f1e709c39c6a5feeabc7c3efbbf52b8","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"dece9470-76a0-421e-85f0-93ee432df259","context":{"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","started_at":1798695912535,"environment":[],"parent_execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87:b"}}\n{"seq":1,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912536,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"43a98b3f0345f61c27c0ec9aac1a393bc97fccd333f2c50767f484bec306817c","hash":"667c65621b2321bc9f3f47031819dbfe0f198b5b3c133d31cc0fc663612ab8c7"}\n{"seq":2,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912536,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"667c65621b2321bc9f3f47031819dbfe0f198b5b3c133d31cc0fc663612ab8c7","hash":"4f50f7b5e740148e063fdf5a06dcf27e7311704c25f1fdd079648da953c52baf"}
3	3	11	1b46f63f08d24ea26240d2833a77a3f36735662dbe8db5e0bc42af3a3ca61c82	{"seq":3,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":3,"body_digest":"e2bd2661a9704de69e83404afbfd557a7f64268093f333ffe2fdb076362c8b50","prev":"4f50f7b5e740148e063fdf5a06dcf27e7311704c25f1fdd079648da953c52baf","hash":"4d138e6f263987ae2796c171b8087424de9dd77af33e6bfc5922455a32e47682","salt":"bed1a30025568ea50166351399408d47","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"cc8e662b7749de207f551c7bc9b1cb84d113a74792e5a5f6e9be38f7243bea69","prev":"4d138e6f263987ae2796c171b8087424de9dd77af33e6bfc5922455a32e47682","hash":"5e2c7b272611daae75fe324acdaf114fde41ee8cc6b2ffab79cc366da6376cf8","salt":"ff33361a8f9eac0e9c79b313dc07cfe0","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"identify_cause","body_digest":"9b59407408d7e52e233ca468d1277cec7f9fad855df303146761357b31bddfef","prev":"5e2c7b272611daae75fe324acdaf114fde41ee8cc6b2ffab79cc366da6376cf8","hash":"5387c585175c8598c276c3ba37ca9c8c39f06ec37f2b11b02d12892cc8b30782","salt":"a86df1033f449b3b3172b196f51aa87b","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"classify_severity","body_digest":"03ff0138287ab9dddb7601de1321778e91ed2c7dc3eb61a5e20523d4f51c1bbe","prev":"5387c585175c8598c276c3ba37ca9c8c39f06ec37f2b11b02d12892cc8b30782","hash":"41f989d4e834d1a0998277e39323637f1afbf06df88a329a21ecab8b4c16685d","salt":"afb5226206b8bd6b75c165fc4786c356","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"halt_execution","body_digest":"0b7bcb44cc683bbe79e6ed88b404aa149f8a9cc5d7f784a7abc498a51361d4c8","prev":"41f989d4e834d1a0998277e39323637f1afbf06df88a329a21ecab8b4c16685d","hash":"cf25434fbe82ad0a48e5496aef4f2b5411b3b544947ff89b53e111e25ad4e704","salt":"b69298852d73f1239a9e7795090b9204","body":{"cancelled":0}}\n{"seq":8,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"capture_failure_context","body_digest":"63ee0054060c08ef42cefbae8c4a54601c2802ef9256404bafbe0b9d329e669e","prev":"cf25434fbe82ad0a48e5496aef4f2b5411b3b544947ff89b53e111e25ad4e704","hash":"3bc636a244183abb5c42dd60fcd1378a7decab2c9aa1cd8956577613a7b9efe4","salt":"2692f624e7f3265c8fd6abcb13920832","body":{"completed_at":1798695912539,"duration_ms":3,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"truncate_result","body_digest":"62f04b177b5befb184aceaa231449cd0d5b669c2efd49b297e68a3de74ed58d5","prev":"3bc636a244183abb5c42dd60fcd1378a7decab2c9aa1cd8956577613a7b9efe4","hash":"267b122a12a5cfe3b3afc526bcd0732b6493c2baa062345cbe6f43b116f55944","salt":"9a5ea2e7e65177cb37c3c51ea58856fe","body":{"dropped":1}}\n{"seq":10,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"validate_consistency","prev":"267b122a12a5cfe3b3afc526bcd0732b6493c2baa062345cbe6f43b116f55944","hash":"c0ccb57de9115df01f728436bc29c169ce523b6f6b87c5512eb5eb693b44f6ca"}\n{"seq":11,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"set_error","body_digest":"b0638a20ea93cfac1be18bc845ca8b2c95d40ab0547204baae9331beaed046cf","prev":"c0ccb57de9115df01f728436bc29c169ce523b6f6b87c5512eb5eb693b44f6ca","hash":"975bfd2279e6087fa1a4eadeaef02bea34dcf50cad9542121190bda1a09db7fc","salt":"ae5381ac5f924afeab880cf89ba8939b","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"set_failure_status","prev":"975bfd2279e6087fa1a4eadeaef02bea34dcf50cad9542121190bda1a09db7fc","hash":"3deb940fdcc6eb2a199deec05031deebc4a85d91e13f4fa25f69c357bebfdf63"}\n{"seq":13,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"result","status":"failure","body_digest":"e858e0f21656a162a043a995a38f145ecfee19922d6a7bbb19c425201cf589da","prev":"3deb940fdcc6eb2a199deec05031deebc4a85d91e13f4fa25f69c357bebfdf63","hash":"1b46f63f08d24ea26240d2833a77a3f36735662dbe8db5e0bc42af3a3ca61c82","salt":"f6c3bfd7dd0b13d1b7de3f3e3467854a","body":{"result":{"plan_id":"dece9470-76a0-421e-85f0-93ee432df259","execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","status":"failure","completed_at":1798695912539,"duration_ms":3,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
3	14	6	1afbc30016e51ce8c61ccc2e933c3d003291b1455a448053e9277a3ae435dcfb	{"seq":14,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"persist_result","prev":"1b46f63f08d24ea26240d2833a77a3f36735662dbe8db5e0bc42af3a3ca61c82","hash":"5ee301486f95521b9c4df0818fe25672f47399e66e87bf4c28b2767f725ade08"}\n{"seq":15,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"emit_event","body_digest":"0b6b94e9a2bf880b65214f696e08b2f2cae053cdc72c938e7025c2b1a8df6219","prev":"5ee301486f95521b9c4df0818fe25672f47399e66e87bf4c28b2767f725ade08","hash":"69a8c1ef3df46e2173dd9b460254040957497750460d8189a2125a1f2f772832","salt":"672939e90ad07cfd51eb6c8fb5d0fa99","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"release_resources","prev":"69a8c1ef3df46e2173dd9b460254040957497750460d8189a2125a1f2f772832","hash":"c946a3495597830be45357410df29b8d54a10dc5b463cb11bc7db29ebcf1ddb4"}\n{"seq":17,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"notify_error_handler","prev":"c946a3495597830be45357410df29b8d54a10dc5b463cb11bc7db29ebcf1ddb4","hash":"08efd9bb138a54294d0f26b66d3fdad400983890cf55bd2e99ea9797bfe9744d"}\n{"seq":18,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"action","action":"return_result","prev":"08efd9bb138a54294d0f26b66d3fdad400983890cf55bd2e99ea9797bfe9744d","hash":"fc6e49cd0842bcc67156d79760918474b1d22bdf0d6433a52ded73cca066b71a"}\n{"seq":19,"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7","at":1798695912539,"kind":"seal","status":"failure","signer":"c3767b7aa481b7eb3205db6e5ad68054562c019a2858f387bd14d3ff251e29e7","signature":"d90bdf10abd004efb5eacee1bdfb1d5410e278f0d2717b304362a9073ad4d20623534b3ed0b6d4384b5948bbeda794578db6043f53dcea1c129c9e67807fa609","prev":"fc6e49cd0842bcc67156d79760918474b1d22bdf0d6433a52ded73cca066b71a","hash":"1afbc30016e51ce8c61ccc2e933c3d003291b1455a448053e9277a3ae435dcfb"}
1	16	3	d345c77a4264c8f72b5d31cfdbf94bf92531278cba28b25a2ea79f196d533fc4	{"seq":16,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912548,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"b","attempt":2,"had_effect":false,"child_seal":"1afbc30016e51ce8c61ccc2e933c3d003291b1455a448053e9277a3ae435dcfb","error_code":"CHILD_FAILED","delay_ms":2,"body_digest":"4191697e1479a8cf68c6780222460db6592a7ca52ac8341dda6f1a0d122bee7b","prev":"a1cff26d483a66b4affeb09e2013e3584c4b96cee43ce1cfb3d68c8badd28ad4","hash":"43984f8af50a49239c7b852009fc518f1f3c4a6b995c6160f08e3f07af8014f6","salt":"7ca1927bd3445175340454c052c911c1","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7"}}}}\n{"seq":17,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912548,"kind":"transition","machine":"execution","transition":"halt_on_step","from":"running","event":"step_failed","to":"halting","facts":{"others_in_flight":false,"rollback":true,"cleanup":false},"body_digest":"57de95b75798d1d88f35aea054b0d0f8bad1c83dd5d111785aad77987ff45e0a","prev":"43984f8af50a49239c7b852009fc518f1f3c4a6b995c6160f08e3f07af8014f6","hash":"1099c349138ccea30ecbc7f63bb51c140e09dd7f58d67540122fd4b2ba7a250f","salt":"40381825992a837d8a884a4dcd957713","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7"}}}}\n{"seq":18,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912548,"kind":"transition","machine":"execution","transition":"undo_once_drained","from":"halting","event":"drained","to":"rolling_back","facts":{"rollback":true,"cleanup":false},"child":"cbe8c873-438c-4ec4-ae6a-27acacec292f","prev":"1099c349138ccea30ecbc7f63bb51c140e09dd7f58d67540122fd4b2ba7a250f","hash":"d345c77a4264c8f72b5d31cfdbf94bf92531278cba28b25a2ea79f196d533fc4"}
4	0	3	eba42a81f9e62b6f7bcb1b647341069f222ead100890362290b57d0a1ae26753	{"seq":0,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912568,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"bfdde614cadfb864f33a1d340b11a81a43dae6515462952ee6dfe18e257c0931","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"7fd655b0c1f83d807e9b126120aab404e536f44816c7a353f88c627259ed39fa","prev":null,"hash":"25f370b7aa50429c92c41febac4a707bbb5d95658f3f926a398728cb808b365e","salt":"21f9dd453aa7c8fd3282c868fe5d543d","body":{"plan":{"version":2,"name":"undo test","timeout_ms":310000,"steps":[{"id":"a-0","action":"value","payload":{},"timeout_ms":300000,"on_failure":"skip"}],"metadata":{"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","undoes":{"a-0":{"step":"a[0]","key":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87:a[0]"}},"not_undone":[]}},"plan_id":"7a9d0f3d-babe-4ed6-9ace-dc26b0705086","context":{"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","started_at":1798695912567,"environment":[],"parent_execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"undoes":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87"}}\n{"seq":1,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912568,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"25f370b7aa50429c92c41febac4a707bbb5d95658f3f926a398728cb808b365e","hash":"e88989cab87f816e59318000c8d489ca534086230d345f5461a02aff25af463d"}\n{"seq":2,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912568,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"skip"},"step":"a-0","attempt":1,"prev":"e88989cab87f816e59318000c8d489ca534086230d345f5461a02aff25af463d","hash":"eba42a81f9e62b6f7bcb1b647341069f222ead100890362290b57d0a1ae26753"}
4	3	6	d59b4374793e9d207ae4733905cf09068e0746e0f6f692b5b31308ce8e8f174a	{"seq":3,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a-0","attempt":1,"delay_ms":3,"body_digest":"645387c0f42440346cd11000c4dfa0572d13da63a56514d60cd6ae5bb77e1560","prev":"eba42a81f9e62b6f7bcb1b647341069f222ead100890362290b57d0a1ae26753","hash":"24063effdcd07800da8dc76c3945989e82a6df6bcb8f6b8693a698304323159a","salt":"dc74364fcef9f35a9a437eff50b02a37","body":{"output":{}}}\n{"seq":4,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"transition","machine":"execution","transition":"succeed","from":"running","event":"steps_ended","to":"success","facts":{"succeeded":"all","rollback":false,"cleanup":false},"prev":"24063effdcd07800da8dc76c3945989e82a6df6bcb8f6b8693a698304323159a","hash":"afff9769a879b44fecd8bba82b72dc8cf3f8eef01c00303c0b6b43eaf636a604"}\n{"seq":5,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"validate_completion","prev":"afff9769a879b44fecd8bba82b72dc8cf3f8eef01c00303c0b6b43eaf636a604","hash":"e62599d953dad597f8ba1f4c3e6aad7c0b108182e270e686163d555f301cdee1"}\n{"seq":6,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"capture_metadata","body_digest":"a8b0f85b3eec61b6fc8152d16869f93966d4d8ff79fc734c9e10ca0a095be5fc","prev":"e62599d953dad597f8ba1f4c3e6aad7c0b108182e270e686163d555f301cdee1","hash":"a70b64b3842e2c83e93381a118d4a8d4d4aa0e0bff0e20d70a49643bac3487bb","salt":"05341e5e791331274700301eaf312761","body":{"completed_at":1798695912572,"duration_ms":4,"steps_executed":1,"steps_total":1}}\n{"seq":7,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"set_success_status","prev":"a70b64b3842e2c83e93381a118d4a8d4d4aa0e0bff0e20d70a49643bac3487bb","hash":"60b711ebbff474fce11b4b6d99813d37b9cdf77369c4359ae8b97b9f7dcd05cb"}\n{"seq":8,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"result","status":"success","body_digest":"7056766fd8a20ebdbe611e5cb41e50d70ac85c1aa28a2816cd6794c5998c53ee","prev":"60b711ebbff474fce11b4b6d99813d37b9cdf77369c4359ae8b97b9f7dcd05cb","hash":"d59b4374793e9d207ae4733905cf09068e0746e0f6f692b5b31308ce8e8f174a","salt":"e393cba9cc19e7426c52259443ce8d87","body":{"result":{"plan_id":"7a9d0f3d-babe-4ed6-9ace-dc26b0705086","execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","status":"success","completed_at":1798695912572,"duration_ms":4,"steps_executed":1,"steps_total":1,"result_payload":{"a-0":{}},"error":null,"outputs":{},"steps":{"a-0":{"status":"succeeded","attempts":1,"error":null}}}}}
4	9	6	c7f881cd3206cdac9627083c91d5066cd750096b6ad917f68415ac05ec295447	{"seq":9,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"persist_result","prev":"d59b4374793e9d207ae4733905cf09068e0746e0f6f692b5b31308ce8e8f174a","hash":"dbfe8b3fee18d41aebfa073c63a186fbbd38a633fb81c358d2b30cc17386654e"}\n{"seq":10,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"emit_event","body_digest":"4215d7d65aea0ce9a49271ac9e3afb0f4becbb514421245970fbec5ec9fbf895","prev":"dbfe8b3fee18d41aebfa073c63a186fbbd38a633fb81c358d2b30cc17386654e","hash":"78a7256fd085ddebdea5843703b239ad3f84f30baa941687ec1a59a1e1462e24","salt":"0bdff6ec8678534ca39013b6b1d9e5e1","body":{"event":"plan_execution_success"}}\n{"seq":11,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"update_plan_state","prev":"78a7256fd085ddebdea5843703b239ad3f84f30baa941687ec1a59a1e1462e24","hash":"69dce39ffea3088137e8c284e724661e529b6937bcb2795d2343a92c6410778c"}\n{"seq":12,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"release_resources","prev":"69dce39ffea3088137e8c284e724661e529b6937bcb2795d2343a92c6410778c","hash":"11e70259d5ac36dacd0fb6ac39540a6de4e67f8070eb93b82890fbe4f220814b"}\n{"seq":13,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"action","action":"return_result","prev":"11e70259d5ac36dacd0fb6ac39540a6de4e67f8070eb93b82890fbe4f220814b","hash":"a303226a83d500bbd63f2addae83c55e1135024a8b741c5ec9dc1b1bbdec7c09"}\n{"seq":14,"execution_id":"cbe8c873-438c-4ec4-ae6a-27acacec292f","at":1798695912572,"kind":"seal","status":"success","signer":"c3767b7aa481b7eb3205db6e5ad68054562c019a2858f387bd14d3ff251e29e7","signature":"314cf5722ed5eeda7a5cbda1391d88407a855f3758981940d71215a2357f46b1154173e3f36893ae942a354ed0f6fbb5d3270a933a843ab66b05181c822cb106","prev":"a303226a83d500bbd63f2addae83c55e1135024a8b741c5ec9dc1b1bbdec7c09","hash":"c7f881cd3206cdac9627083c91d5066cd750096b6ad917f68415ac05ec295447"}
1	19	10	d79ac63649ebffb29e14c77ae7c6c4361439201aa54f394849f5815c723228f7	{"seq":19,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"transition","machine":"execution","transition":"fail_once_undone","from":"rolling_back","event":"rolled_back","to":"failure","facts":{"cleanup":false},"child_seal":"c7f881cd3206cdac9627083c91d5066cd750096b6ad917f68415ac05ec295447","body_digest":"58ae4953f46400c18476adbbe2d09390c6edfe6b626ba3f0b054582926c85962","prev":"d345c77a4264c8f72b5d31cfdbf94bf92531278cba28b25a2ea79f196d533fc4","hash":"750607625332949a1a6f977f8c741e12482d7422c029d6dc0fbc65b8f35849b3","salt":"fadf050e935d8f0bf1dc15160a153ac8","body":{"undone":["a[0]"],"not_undone":[]}}\n{"seq":20,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"identify_cause","body_digest":"0eb38acd53b3bce8454257ae70ecf356fb05061e753ff73d48a44c25ea9ee015","prev":"750607625332949a1a6f977f8c741e12482d7422c029d6dc0fbc65b8f35849b3","hash":"6273dced114b2e16a2086c3bf3cec02c064d207d01c96d43bd0994cbb763d705","salt":"40556c06b48cae0d973026191fda6679","body":{"error_code":"CHILD_FAILED","step_id":"b"}}\n{"seq":21,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"classify_severity","body_digest":"ea19f9910e486e2e105cee14a977316f6586779d17d9350fd22f34910981c6e8","prev":"6273dced114b2e16a2086c3bf3cec02c064d207d01c96d43bd0994cbb763d705","hash":"30d116cd469d758c14a5bae9059d7ac405166d9e339d9802aa13edb5d0c51cd4","salt":"290db9ebda3a82dd64b7a0ebd88ab335","body":{"severity_of_cause":"error"}}\n{"seq":22,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"halt_execution","body_digest":"5212e00ab45b69da7a3e4acca49cbe0a33a8579425396f5185e36546c03505fe","prev":"30d116cd469d758c14a5bae9059d7ac405166d9e339d9802aa13edb5d0c51cd4","hash":"c6e8671fb3316339465d158a30322017a9114b39b0005cd9126c65ae33195f30","salt":"a8ef02d90066fec01819bbd6460a5ec6","body":{"cancelled":0}}\n{"seq":23,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"capture_failure_context","body_digest":"8b9ce3a9583893a65f799452f3bd7dc2dc5ce11d1949441ffac581a31ef77ad9","prev":"c6e8671fb3316339465d158a30322017a9114b39b0005cd9126c65ae33195f30","hash":"9ce1ac48686200b65929f4a4a7a3e9a54ac78a50c476e5b0fdfc885fa22e597e","salt":"a121ed3f85bebf4e17c7b965557a5a92","body":{"completed_at":1798695912580,"duration_ms":67,"steps_executed":2,"steps_total":3,"cost":0.1,"cut_short":[],"still_running":[]}}\n{"seq":24,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"truncate_result","body_digest":"40196f309c18b2b289d7bcd5abed6e3634ceab2068428414b5be09d50e3e2022","prev":"9ce1ac48686200b65929f4a4a7a3e9a54ac78a50c476e5b0fdfc885fa22e597e","hash":"4f696c6c844db48fe1a8f7a56527ea29e4d5b12999777b7007dce7b80a64579b","salt":"967fb8f05c20a4f1e1ed2ce290a3f9f7","body":{"dropped":1}}\n{"seq":25,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"validate_consistency","prev":"4f696c6c844db48fe1a8f7a56527ea29e4d5b12999777b7007dce7b80a64579b","hash":"0ab5d8ef281e173e84b59bcdaa1819120e80480bb444ec180b61fcb9aa657fad"}\n{"seq":26,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"set_error","body_digest":"baa734f95353a3eeee288c908c627d78fa337aa758815d8b0af5ba27e581e413","prev":"0ab5d8ef281e173e84b59bcdaa1819120e80480bb444ec180b61fcb9aa657fad","hash":"c6dac16a8b9661216a4a6269d9fc72d00485d8aa524b4a6b7d0921e6f6f5fe43","salt":"470fa40590f130de1882415753f982b0","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":27,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"set_failure_status","prev":"c6dac16a8b9661216a4a6269d9fc72d00485d8aa524b4a6b7d0921e6f6f5fe43","hash":"49bdf75f56e503c4618ee4c3874529bdb2f8c00d0c8091d415bc561c5028fb0e"}\n{"seq":28,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"result","status":"failure","body_digest":"6032b697f48b6a078cdca9ef842a98147e52305f0fdae7cb5e23e3117c8740fa","prev":"49bdf75f56e503c4618ee4c3874529bdb2f8c00d0c8091d415bc561c5028fb0e","hash":"d79ac63649ebffb29e14c77ae7c6c4361439201aa54f394849f5815c723228f7","salt":"610cd32482b141924003409260f4c9dd","body":{"result":{"plan_id":"af270e85-8e9a-4d65-a060-549e5706f12d","execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","status":"failure","completed_at":1798695912580,"duration_ms":67,"steps_executed":2,"steps_total":3,"result_payload":{"a":[{"text":"\\u00e9"}],"relay":{"inner":true}},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step b ended with CHILD_FAILED: its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"fatal","recoverable":false,"cause":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7"}},"context":{}},"outputs":{},"cost":0.1,"undone":["a[0]"],"not_undone":[],"steps":{"a":{"status":"succeeded","attempts":1,"error":null,"items":[{"item":"\\u00e9","status":"succeeded","attempts":1,"error":null,"output":{"text":"\\u00e9"}}]},"relay":{"status":"succeeded","attempts":1,"error":null},"b":{"status":"failed","attempts":2,"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"4c50736d-19c7-4b2b-891c-84845fbac0e7"}}}}}}}
1	29	6	3a8b39e2401ebaae7ec18663e94bfae996fcc904c2421f82b2bd24846a2dbf27	{"seq":29,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"persist_result","prev":"d79ac63649ebffb29e14c77ae7c6c4361439201aa54f394849f5815c723228f7","hash":"f27b842954341161ea08c23c4665adcd9f7b7ffa5f6854dc394e003f8c017c30"}\n{"seq":30,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"emit_event","body_digest":"12c639397000a05f73185d144ab15f7837044404d0f7cee4a4c7659858c423c9","prev":"f27b842954341161ea08c23c4665adcd9f7b7ffa5f6854dc394e003f8c017c30","hash":"cab4e2daec9e4ab9f92680555b2a021d74f98852e1743e3dbbd47c219ba7e42c","salt":"cec3d1a490bb6d2b883ceaecb521c176","body":{"event":"plan_execution_failure"}}\n{"seq":31,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"release_resources","prev":"cab4e2daec9e4ab9f92680555b2a021d74f98852e1743e3dbbd47c219ba7e42c","hash":"1ad2a3ab6e9229545cc9971ac19b0546b75484a2648c1652bc88623f65e06df7"}\n{"seq":32,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"notify_error_handler","prev":"1ad2a3ab6e9229545cc9971ac19b0546b75484a2648c1652bc88623f65e06df7","hash":"ee831c0812335cca8d50995714f41e5fbe721e40091b470007db1622344b4ae7"}\n{"seq":33,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"action","action":"return_result","prev":"ee831c0812335cca8d50995714f41e5fbe721e40091b470007db1622344b4ae7","hash":"ca79e35dbd6b220ec19861bb7bf8aa4b76b841dbd86d03232cdd9246ca532d7a"}\n{"seq":34,"execution_id":"b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87","at":1798695912580,"kind":"seal","status":"failure","signer":"c3767b7aa481b7eb3205db6e5ad68054562c019a2858f387bd14d3ff251e29e7","signature":"f5cac6b201c47c36f6d64a772720c6fa84f4b740dec70043d5bc7cbe98a66cd41b2c4d191f862f0ee5c3b4c413153495c20c410ef82ddf23a19919605b3d860c","prev":"ca79e35dbd6b220ec19861bb7bf8aa4b76b841dbd86d03232cdd9246ca532d7a","hash":"3a8b39e2401ebaae7ec18663e94bfae996fcc904c2421f82b2bd24846a2dbf27"}
5	0	5	4857a21c0385a4a8aaca8e32a9da56803b7e3a72e1633ba8ab45374f93fa97af	{"seq":0,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913669,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"bfdde614cadfb864f33a1d340b11a81a43dae6515462952ee6dfe18e257c0931","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"1efdd77988fb42d7aff8c30af225d3e08c9434a8097009cd0582e160c0e5f939","prev":null,"hash":"62bad751543f4b856cec0cfc0b1d99b03197db7547bcd180e3ec18f617470d5d","salt":"c8a48facbf0a3e3925803ccb62319071","body":{"plan":{"version":2,"name":"test","steps":[{"id":"first","action":"value","payload":{"n":1}},{"id":"second","action":"value","payload":{"n":"${{ steps.first.output.n }}"},"approval":true},{"id":"decided","action":"value","payload":{"n":2},"approval":true}]},"plan_id":"7b5aed8c-08aa-4985-a9af-50f2b5907bbd","context":{"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","started_at":1798695913667,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"salt":"d4174487d3aba0b2fcb19f92c61cc7d5"}}\n{"seq":1,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913669,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"62bad751543f4b856cec0cfc0b1d99b03197db7547bcd180e3ec18f617470d5d","hash":"4766fb5273cbfbd3ea91e7f9bb3b873e4f8cc069e0bcc75a8306f4e26545e5e9"}\n{"seq":2,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913669,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"first","attempt":1,"prev":"4766fb5273cbfbd3ea91e7f9bb3b873e4f8cc069e0bcc75a8306f4e26545e5e9","hash":"1ac86fae8864917d8915062be1feda6f9f2e96b15a1d301fbfeab97809c1430c"}\n{"seq":3,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913669,"kind":"call","step":"decided","body_digest":"7fc134149672d9a1d042ccc31a1599343fd0b117d932f00c4c54d8fb341e816b","prev":"1ac86fae8864917d8915062be1feda6f9f2e96b15a1d301fbfeab97809c1430c","hash":"23be164935e4d64b72fe41b0dfaa93ec0a43eed4ab8c8b19a2a020298c54544c","salt":"4c67c951363a24f6ab06536241d16ee2","body":{"payload":{"n":2}}}\n{"seq":4,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913669,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"decided","payload_digest":"eeed064a58ce0dc65545a0930c031faa0f2f391a3cb0473a3883c8bc5cceef7e","prev":"23be164935e4d64b72fe41b0dfaa93ec0a43eed4ab8c8b19a2a020298c54544c","hash":"4857a21c0385a4a8aaca8e32a9da56803b7e3a72e1633ba8ab45374f93fa97af"}
5	5	4	c26e4229c8203079b13a861cc0d735df9ae21ebe406f1810b88f9b0a4be6cc61	{"seq":5,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913675,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"first","attempt":1,"delay_ms":6,"body_digest":"f6e6808d7293be098ee06abfcce57efe6d39c04183b8dd60a23affd929281205","prev":"4857a21c0385a4a8aaca8e32a9da56803b7e3a72e1633ba8ab45374f93fa97af","hash":"f465a105b48f2ab19113498489cde8d5711bf2169ddeca0533e0c9264d8dc01a","salt":"1f7b77f556a383fa18448a8cecc4add9","body":{"output":{"n":1}}}\n{"seq":6,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913675,"kind":"call","step":"second","body_digest":"95739e0a48f2a7de9926b1a2a082edcadbaeaffac601c2a37bd737db3208c4e7","prev":"f465a105b48f2ab19113498489cde8d5711bf2169ddeca0533e0c9264d8dc01a","hash":"046ab5399490442611b9b0ef6d558d963602c60ecba06bb5c589c709281f5b13","salt":"48afbbdc3a2b22a7dcdc4ffba1e802d1","body":{"payload":{"n":1}}}\n{"seq":7,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913675,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"second","payload_digest":"9592c7dc473114ceed600347c2a0e5b19233ddcf417c307e1dd4a4e6e66b30c3","prev":"046ab5399490442611b9b0ef6d558d963602c60ecba06bb5c589c709281f5b13","hash":"282487152c233655cc8ea94470a5e39687825d4890d845d46629ce7dcf805929"}\n{"seq":8,"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","at":1798695913675,"kind":"transition","machine":"execution","transition":"block","from":"running","event":"blocked","to":"waiting","prev":"282487152c233655cc8ea94470a5e39687825d4890d845d46629ce7dcf805929","hash":"c26e4229c8203079b13a861cc0d735df9ae21ebe406f1810b88f9b0a4be6cc61"}
\.


--
-- Data for Name: executions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.executions (key, execution_id, plan_id, name, started_at, steps_total, status, completed_at, steps_executed, error_code, plan_state, state, parent_execution_id, root, redrives, is_rollback, sealed, owner_token, owner_process, lease_until, pruned_at, path, wake_at, read_to, last_message, caller_key, labels, priority, woken_at, crashes, set_aside, signalled, progress_events, progress_bytes, request) FROM stdin;
2	8bcc7c41-f9af-4c81-ae22-5f2e3ea2488d	3a8d8aad-9529-494e-9ad5-c33934484cfa	test	1798695912524	1	failure	1798695912526	0	EXECUTION_HALTED	\N	failure	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
3	4c50736d-19c7-4b2b-891c-84845fbac0e7	dece9470-76a0-421e-85f0-93ee432df259	test	1798695912536	1	failure	1798695912539	0	EXECUTION_HALTED	\N	failure	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
4	cbe8c873-438c-4ec4-ae6a-27acacec292f	7a9d0f3d-babe-4ed6-9ace-dc26b0705086	undo test	1798695912568	1	success	1798695912572	1	\N	completed	success	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	\N	t	t	\N	\N	\N	\N	(rollback)/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
1	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87	af270e85-8e9a-4d65-a060-549e5706f12d	test	1798695912513	3	failure	1798695912580	2	EXECUTION_HALTED	\N	failure	\N	\N	\N	f	t	\N	\N	\N	\N		\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
5	a154c4cd-2f19-4d4b-9c43-a0bb89d51de3	7b5aed8c-08aa-4985-a9af-50f2b5907bbd	test	1798695913669	3	\N	\N	\N	\N	\N	waiting	\N	\N	\N	f	f	\N	\N	\N	\N		\N	0	1	\N	\N	0	1798695913737	\N	\N	\N	\N	\N	\N
\.


--
-- Data for Name: format; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.format (version) FROM stdin;
2
\.


--
-- Data for Name: held_values; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.held_values (root, digest, value) FROM stdin;
\.


--
-- Data for Name: inbox; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.inbox ("position", root, execution_id, kind, message_key, name, message, fate) FROM stdin;
1	a154c4cd-2f19-4d4b-9c43-a0bb89d51de3	a154c4cd-2f19-4d4b-9c43-a0bb89d51de3	decision	["a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","decided","approval",0]	decided	{"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","step":"decided","wait":"approval","attempt":0,"verdict":"approve","at":1798695913737,"by":"grace","reason":null,"payload_digest":"eeed064a58ce0dc65545a0930c031faa0f2f391a3cb0473a3883c8bc5cceef7e","output":null}	\N
\.


--
-- Data for Name: labels; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.labels (name, value, started_at, execution) FROM stdin;
\.


--
-- Data for Name: permits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.permits ("position", ticket, action, root, execution_id, rank, token, state, changed_at) FROM stdin;
\.


--
-- Data for Name: plans; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.plans (name, state, changed_at) FROM stdin;
test	active	1798695912509
\.


--
-- Data for Name: progress; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.progress (execution, seq, number, event) FROM stdin;
\.


--
-- Data for Name: revision_runs; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revision_runs (name, revision, execution_id) FROM stdin;
test	1	b1cf7a7a-1eab-4a6b-b0be-e1405f2bdb87
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revisions (name, revision, saved_at, note, digest, plan) FROM stdin;
test	1	1798695912426	\N	820e9e9cf88451b475dc64d2fc54236278aaa09b46caabb340ce91632e4e7939	{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true}
\.


--
-- Data for Name: schedules; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.schedules (schedule_id, name, cron, timezone, inputs, missed, overlap, next_at, retry_at, pending_at, pending_run, pending_revision, last_at, last_run, problem) FROM stdin;
\.


--
-- Data for Name: snapshots; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.snapshots (execution, seq, head, snapshot) FROM stdin;
\.


--
-- Data for Name: starts; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.starts (action, at) FROM stdin;
\.


--
-- Data for Name: waits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.waits (execution, step, root, path, reason, expires_at, question, wait) FROM stdin;
5	decided	a154c4cd-2f19-4d4b-9c43-a0bb89d51de3	decided	approval	\N	["a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","decided","approval",0]	{"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","step":"decided","reason":"approval","attempt":0,"path":"decided","order":[2,-1],"expires_at":null,"action":"value","payload":{"n":2},"message":null,"payload_digest":"eeed064a58ce0dc65545a0930c031faa0f2f391a3cb0473a3883c8bc5cceef7e","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
5	second	a154c4cd-2f19-4d4b-9c43-a0bb89d51de3	second	approval	\N	["a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","second","approval",0]	{"execution_id":"a154c4cd-2f19-4d4b-9c43-a0bb89d51de3","step":"second","reason":"approval","attempt":0,"path":"second","order":[1,-1],"expires_at":null,"action":"value","payload":{"n":1},"message":null,"payload_digest":"9592c7dc473114ceed600347c2a0e5b19233ddcf417c307e1dd4a4e6e66b30c3","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
\.


--
-- Name: inbox_position_seq; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.inbox_position_seq', 1, true);


--
-- Name: keys; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.keys', 5, true);


--
-- Name: permits_position_seq; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.permits_position_seq', 1, false);


--
-- Name: commits commits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (execution, seq);


--
-- Name: executions executions_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.executions
    ADD CONSTRAINT executions_pkey PRIMARY KEY (key);


--
-- Name: held_values held_values_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.held_values
    ADD CONSTRAINT held_values_pkey PRIMARY KEY (root, digest);


--
-- Name: inbox inbox_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY ("position");


--
-- Name: inbox inbox_root_kind_message_key_key; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.inbox
    ADD CONSTRAINT inbox_root_kind_message_key_key UNIQUE (root, kind, message_key);


--
-- Name: labels labels_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (name, value, started_at, execution);


--
-- Name: permits permits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.permits
    ADD CONSTRAINT permits_pkey PRIMARY KEY ("position");


--
-- Name: permits permits_ticket_key; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.permits
    ADD CONSTRAINT permits_ticket_key UNIQUE (ticket);


--
-- Name: plans plans_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (name);


--
-- Name: progress progress_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (execution, seq, number);


--
-- Name: revision_runs revision_runs_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revision_runs
    ADD CONSTRAINT revision_runs_pkey PRIMARY KEY (name, revision, execution_id);


--
-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (name, revision);


--
-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (schedule_id);


--
-- Name: snapshots snapshots_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (execution);


--
-- Name: waits waits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (execution, step);


--
-- Name: by_due_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_due_time ON planpact.executions USING btree (priority, (
CASE
    WHEN (last_message > read_to) THEN (0)::bigint
    ELSE wake_at
END), key) WHERE (NOT sealed);


--
-- Name: by_end; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_end ON planpact.executions USING btree (completed_at, key) WHERE (sealed AND (root IS NULL) AND (pruned_at IS NULL));


--
-- Name: by_name; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_name ON planpact.executions USING btree (name, started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: by_outcome; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_outcome ON planpact.executions USING btree ((
CASE
    WHEN sealed THEN status
    ELSE 'unfinished'::text
END), started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: by_root; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_root ON planpact.executions USING btree (lower(root)) WHERE ((root IS NOT NULL) AND (pruned_at IS NULL));


--
-- Name: by_start; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_start ON planpact.executions USING btree (started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: inbox_by_execution; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX inbox_by_execution ON planpact.inbox USING btree (execution_id, "position");


--
-- Name: inbox_pending; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX inbox_pending ON planpact.inbox USING btree (root, kind, fate) WHERE (fate IS NULL);


--
-- Name: labels_by_execution; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX labels_by_execution ON planpact.labels USING btree (execution);


--
-- Name: one_id; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_id ON planpact.executions USING btree (lower(execution_id));


--
-- Name: one_key; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_key ON planpact.executions USING btree (caller_key) WHERE ((caller_key IS NOT NULL) AND (root IS NULL));


--
-- Name: one_successor; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_successor ON planpact.executions USING btree (redrives) WHERE (redrives IS NOT NULL);


--
-- Name: permits_in_line; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX permits_in_line ON planpact.permits USING btree (action, state, rank, "position");


--
-- Name: rollbacks; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX rollbacks ON planpact.executions USING btree (root) WHERE (is_rollback AND (NOT sealed));


--
-- Name: schedules_by_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX schedules_by_time ON planpact.schedules USING btree (COALESCE(retry_at, next_at));


--
-- Name: set_aside; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX set_aside ON planpact.executions USING btree (set_aside) WHERE ((set_aside IS NOT NULL) AND (NOT sealed));


--
-- Name: signalled; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX signalled ON planpact.executions USING btree (priority DESC, woken_at) WHERE (signalled AND (NOT sealed));


--
-- Name: starts_by_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX starts_by_time ON planpact.starts USING btree (action, at);


--
-- Name: waits_by_root; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX waits_by_root ON planpact.waits USING btree (root);


--
-- Name: revision_runs revision_runs_name_revision_fkey; Type: FK CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revision_runs
    ADD CONSTRAINT revision_runs_name_revision_fkey FOREIGN KEY (name, revision) REFERENCES planpact.revisions(name, revision);


--
-- Name: revisions revisions_name_fkey; Type: FK CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revisions
    ADD CONSTRAINT revisions_name_fkey FOREIGN KEY (name) REFERENCES planpact.plans(name);


--
-- PostgreSQL database dump complete
--


