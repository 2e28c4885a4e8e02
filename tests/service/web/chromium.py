"""Headless Chromium, driven as a person would."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--disable-dev-shm-usage", "--window-size=1360,900"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Chromium(webdriver.Chrome):
    def __init__(self, folder):
        browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (browser and driver):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "needs chromium and chromedriver"
            )
        options = webdriver.ChromeOptions()
        options.binary_location = browser
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in (*_FLAGS, f"--user-data-dir={folder}/profile", *["--no-sandbox"] * is_root):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
        super().__init__(options, webdriver.ChromeService(driver))
        self.downloads = folder

    def until(self, is_so):
        return WebDriverWait(self, 30, 0.01).until(lambda _: is_so())

    def settle(self):
        self.until(lambda: self.execute_script("return document.body?.ariaBusy == 'false'"))

    def visit(self, address):
        self.get(address)
        self.settle()

    def press(self, *keys):
        """Each of `keys` is typed once the page has answered the one before."""
        for key in keys:
            ActionChains(self, duration=0).send_keys(key).perform()
            self.settle()

    def one(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())"
        )
        return self.execute_script(script, selector)

    def set_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
