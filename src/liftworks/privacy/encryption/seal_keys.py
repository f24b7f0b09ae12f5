"""BFV for one party: encrypt under our key, and reply under the peer's with sums of products that show nothing else."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tenseal.sealapi as seal

from liftworks.privacy.encryption import randomness
from liftworks.privacy.encryption.fixed_point import Integers
from liftworks.privacy.encryption.scheme import Fields
from liftworks.privacy.encryption.seal_files import DEGREE, SEED_BYTES, SealFiles
from liftworks.privacy.messages import Message

POLYNOMIAL_BYTES = 8 * DEGREE  # for each prime


class Keys:
    """Ciphertexts live modulo `primes` primes of 60 bits, and replies drop the last. Public keys have 30 bits more."""

    def __init__(self, name: str, plain_modulus: Any, primes: int) -> None:
        moduli = seal.CoeffModulus.Create(DEGREE, [60] * primes + [30])
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        parameters.set_poly_modulus_degree(DEGREE)
        parameters.set_coeff_modulus(moduli)
        parameters.set_plain_modulus(plain_modulus)
        # SEAL refuses to make keys for parameters under the level named here.
        self.context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        self._name, self._key_primes = name, [modulus.value() for modulus in moduli]
        self._primes = self._key_primes[:-1]
        self._level = self.context.first_parms_id()
        self._reply_level = self.context.first_context_data().next_context_data().parms_id()
        self._generator = seal.KeyGenerator(self.context)
        self._encryptor = seal.Encryptor(self.context, self._generator.secret_key())
        self._decryptor = seal.Decryptor(self.context, self._generator.secret_key())
        self._evaluator = seal.Evaluator(self.context)

    def public_key(self, file: SealFiles) -> Fields:
        key = seal.PublicKey()
        self._generator.create_public_key(key)
        return {self._name: file.polynomials(key, len(self._key_primes))}

    def meet(self, file: SealFiles, keys: Message) -> None:
        polynomials = _polynomials(keys, self._name, self._key_primes, 2)
        if not polynomials.any(axis=-1).all():  # encrypting under it would hide nothing
            raise keys.malformed(self._name, "a public key")
        self._peer_encryptor = seal.Encryptor(self.context, file.public_key(polynomials))

    def encrypt(self, file: SealFiles, plaintexts: Iterable[Any]) -> Fields:
        fresh = map(self._encryptor.encrypt_symmetric, plaintexts)
        polynomials, seeds = zip(*(file.seeded(ciphertext, len(self._primes)) for ciphertext in fresh), strict=True)
        return {"ciphertexts": np.stack(polynomials), "seeds": np.stack(seeds)}

    def load(self, file: SealFiles, message: Message, count: int) -> list[Any]:
        """The peer's fresh ciphertexts, in the form that `products` takes."""
        polynomials = _polynomials(message, "ciphertexts", self._primes, count)
        seeds = message.array("seeds", np.uint8, count, SEED_BYTES)
        if len(np.unique(seeds, axis=0)) < count:  # such ciphertexts could cancel, which SEAL refuses
            raise message.malformed("seeds", "a different seed for each ciphertext")
        ciphertexts = [file.ciphertext(self._level, polynomials[i], seeds[i].tobytes()) for i in range(count)]
        for ciphertext in ciphertexts:
            self._evaluator.transform_to_ntt_inplace(ciphertext)
        return ciphertexts

    def products(self, plaintexts: Iterable[Any], ciphertexts: list[list[Any]]) -> list[Any]:
        """A row of plaintexts times a matrix of ciphertexts. An empty ciphertext stands for a sum with no terms."""
        sums, term = [seal.Ciphertext() for _ in ciphertexts[0]], seal.Ciphertext()
        for plaintext, row in zip(plaintexts, ciphertexts, strict=True):
            if plaintext.is_zero():  # SEAL refuses to multiply by it
                continue
            self._evaluator.transform_to_ntt_inplace(plaintext, self._level)
            for total, ciphertext in zip(sums, row, strict=True):
                if total.size():
                    self._evaluator.multiply_plain(ciphertext, plaintext, term)
                    self._evaluator.add_inplace(total, term)
                else:
                    self._evaluator.multiply_plain(ciphertext, plaintext, total)
        return sums

    def reply(self, file: SealFiles, total: Any) -> tuple[Integers, Any]:
        """A ciphertext for the peer, and a plaintext, our mask. The peer's decryption less the mask is `total`'s.

        A fresh encryption of zero hides the second polynomial, and a uniform pad hides the first. The pad's high part
        is what decryption sees, so it masks every coefficient; its low part floods the noise, as widely as can be.
        """
        reply = seal.Ciphertext()
        self._peer_encryptor.encrypt_zero(reply)
        if total.size():
            self._evaluator.transform_from_ntt_inplace(total)
            self._evaluator.add_inplace(reply, total)
        polynomials = np.zeros((2, len(self._primes), DEGREE), np.int64)
        polynomials[0] = [randomness.below(prime, DEGREE) for prime in self._primes]
        pad = file.ciphertext(self._level, polynomials)
        self._evaluator.add_inplace(reply, pad)
        self._evaluator.mod_switch_to_next_inplace(reply)
        # The pad's second polynomial is zero, so it decrypts alike under any key.
        return file.polynomials(reply, len(self._primes) - 1), self._decrypt(pad)

    def decrypt(self, file: SealFiles, message: Message, count: int) -> Iterable[Any]:
        replies = _polynomials(message, "replies", self._primes[:-1], count, 2)
        return (self._decrypt(file.ciphertext(self._reply_level, reply)) for reply in replies)

    def _decrypt(self, ciphertext: Any) -> Any:
        plaintext = seal.Plaintext()
        self._decryptor.decrypt(ciphertext, plaintext)
        return plaintext


def _polynomials(message: Message, name: str, primes: list[int], *shape: int) -> Integers:
    polynomials = message.array(name, np.int64, *shape, len(primes), DEGREE)
    if polynomials.min() < 0 or (polynomials.max(axis=-1) >= primes).any():
        raise message.malformed(name, "made of coefficients below their moduli")
    return polynomials
