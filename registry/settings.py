"""The one settings file, driven by NULLGUARD_* variables. Importing it writes nothing."""

import logging
import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF

from registry.infra import home, links, logs, variables
from watermark_engine.imaging.formats import MAX_BYTES

PACKAGE_DIR = Path(__file__).parent
# A worker takes more than this just to load its libraries.
LEAST_WORKER_MB = 200

DATA_DIR = home.data_dir()
# Empty until the first run has made a master key.
SECRET_KEY, *SECRET_KEY_FALLBACKS = home.session_secrets() or [""]
SITE_URL = variables.text("SITE_URL").rstrip("/")
ORGANISATION = variables.text("ORGANISATION", "NullGuard registry")
TRUST_ANCHORS = variables.text("TRUST_ANCHORS")
TIMESTAMP_URL = variables.text("TIMESTAMP_URL")

DATABASE_URL = variables.text("DATABASE_URL")
BROKER_URL = variables.text("BROKER_URL")
S3_BUCKET = variables.text("S3_BUCKET")
S3_ENDPOINT = variables.text("S3_ENDPOINT")
S3_REGION = variables.text("S3_REGION")
S3_ACCESS_KEY = variables.text("S3_ACCESS_KEY")
S3_SECRET_KEY = variables.text("S3_SECRET_KEY")

DEVICE = variables.device("DEVICE", "auto")
# For these two, 0 leaves the choice to the worker.
DIFFUSION_BATCH = variables.whole("DIFFUSION_BATCH", 0, least=0)
WORKER_MEMORY_BYTES = variables.whole("WORKER_MEMORY_MB", 0, least=LEAST_WORKER_MB) * 10**6
STEP_TIME_LIMIT = timedelta(seconds=variables.number("JOB_SECONDS", 600, 1, 10**9))
API_REQUESTS_PER_MINUTE = variables.whole("API_REQUESTS_PER_MINUTE", 3000)
ANONYMOUS_REQUESTS_PER_MINUTE = variables.whole("ANONYMOUS_REQUESTS_PER_MINUTE", 600)
MAX_QUEUED_JOBS = variables.whole("MAX_QUEUED_JOBS", 2000)
MAX_QUEUED_COPIES = variables.whole("MAX_QUEUED_COPIES", 50_000)
# With 0, it follows from the size of the storage.
QUOTA_BYTES = variables.whole("QUOTA_MB", 0) * 10**6
MAX_UPLOAD_BYTES = min(variables.whole("MAX_UPLOAD_BYTES", MAX_BYTES, least=1000), MAX_BYTES)
MAX_PUBLIC_UPLOAD_BYTES = variables.whole("MAX_PUBLIC_UPLOAD_BYTES", 25_000_000, least=1000)
PUBLIC_LOOKUPS_PER_HOUR = variables.whole("PUBLIC_LOOKUPS_PER_HOUR", 30)
SUSPECT_LIFETIME = timedelta(days=variables.number("SUSPECT_DAYS", 30, 0, 10**6))
UNKEPT_DOWNLOAD_LIFETIME = timedelta(hours=variables.number("DOWNLOAD_HOURS", 24, 0.001, 10**7))

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if SITE_URL:
    ALLOWED_HOSTS.append(urlsplit(SITE_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
BEHIND_TLS = SITE_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_TLS
# Health checks and scrapers call a web process directly.
SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_TLS else 0
# These two bind other sites under the same name, for years, so only the operator can ask for them.
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = variables.flag("HSTS_SUBDOMAINS", False)
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# The web server speaks no TLS itself, so an https address means that there is a proxy.
ALLAUTH_TRUSTED_PROXY_COUNT = variables.whole("TRUSTED_PROXIES", int(BEHIND_TLS), least=0)
if ALLAUTH_TRUSTED_PROXY_COUNT:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

INSTALLED_APPS = [
    "registry",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "registry.http.request_ids.RequestIdMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "registry.http.failures.DeclineMiddleware",
    "registry.http.uploads.UploadMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "registry.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A source tree keeps them here; a wheel has them inside the app.
        "DIRS": [PACKAGE_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "registry.web.base.registry_facts",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "registry.web.tags",
            ],
        },
    }
]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "registry.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # Writers queue at BEGIN, where they can wait, instead of failing halfway through.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
}
if DATABASE_URL:
    # Each request connects anew, so idle threads hold no connections and a restart leaves no
    # dead ones.
    DATABASES["default"] = postgres = environ.Env.db_url_config(DATABASE_URL)
    postgres["OPTIONS"] = links.postgres_options(
        {"connect_timeout": 5, "keepalives_idle": 30} | postgres.get("OPTIONS", {})
    )
    # Behind a pooler, the next statement may reach another connection than the cursor's.
    postgres["DISABLE_SERVER_SIDE_CURSORS"] = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Rate limits must be shared by all web processes.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "registry_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

# An upload is unmarked, so it never reaches a disk before it is encrypted.
FILE_UPLOAD_HANDLERS = ["registry.http.uploads.Handler"]
# Room for a form's other fields, such as thousands of recipients, beside the largest picture.
DATA_UPLOAD_MAX_MEMORY_SIZE = 8_000_000
MAX_REQUEST_BYTES = MAX_UPLOAD_BYTES + DATA_UPLOAD_MAX_MEMORY_SIZE
DATA_UPLOAD_MAX_NUMBER_FIELDS = 11_000
DATA_UPLOAD_MAX_NUMBER_FILES = 1_000

AUTH_USER_MODEL = "registry.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.Argon2PasswordHasher"]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "registry.web.adapters.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"username"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login": "30/m/ip", "login_failed": "10/m/ip,5/5m/key"}
MFA_ADAPTER = "registry.web.adapters.MFAAdapter"
MFA_TOTP_ISSUER = "NullGuard"
# The codes just before and after the present one count too, for slow typing and a drifting clock.
MFA_TOTP_TOLERANCE = 1
# The registry sends no mail: an admin passes on links.
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:", "blob:"],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "registry.api.access.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["registry.api.access.HasScope"],
    "DEFAULT_THROTTLE_CLASSES": ["registry.api.access.RateLimit"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "registry.api.access.AlwaysAcceptable",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PAGINATION_CLASS": "registry.api.paging.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "registry.api.schema.Schema",
    "EXCEPTION_HANDLER": "registry.api.errors.respond",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "NullGuard",
    "DESCRIPTION": "Mark pictures with keys, and trace copies back to them.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    # Enumerations stay inline, where their fields' names cannot collide.
    "POSTPROCESSING_HOOKS": [],
}

LANGUAGE_CODE = "en-gb"
TIME_ZONE = variables.time_zone("TIME_ZONE", "UTC")
USE_TZ = True
LOG_LEVELS = [name.lower() for name in logging.getLevelNamesMapping()]
LOGGING = logs.configuration(
    variables.choice("LOG_LEVEL", "info", LOG_LEVELS).upper(),
    variables.choice("LOG_FORMAT", "text" if sys.stderr.isatty() else "json", ("text", "json")),
)
